export { type BrowserProfile, openBrowserProfile } from './adapters/browser-profile.js'
export { type ExportOptions, type ExportProgress, type ExportResult, exportArchive } from './adapters/export/archive.js'
export { type ExportPathOptions, prepareExportPath } from './adapters/export/destination.js'
export { findArchives } from './adapters/export/find.js'
export type { Skipped } from './adapters/export/pack.js'
export type { SkipReason } from './adapters/export/rules.js'
export {
  type CacheEntry,
  type CacheWriteOptions,
  type MediaCache,
  openMediaCache,
  type PruneOptions,
} from './adapters/media-cache.js'
export { type SharedWriteOptions, writeSharedFile } from './adapters/shared-file.js'
export { type ShellScriptOptions, type ShellScripts, shellSnapshotScripts } from './adapters/shell-scripts.js'
export { createShellSnapshot, type ShellSnapshot, type ShellSnapshotOptions } from './adapters/shell-snapshot.js'
export { prepareSqlite, prepareSqliteSync } from './adapters/sqlite.js'
export type { Data, DataStream } from './core/content.js'
export { createPrivateDir, createPrivateDirSync } from './core/directory.js'
export { openPrivateFile, openPrivateFileSync } from './core/open.js'
export { type ReadOptions, readPrivateFile, readPrivateFileSync } from './core/read.js'
export { type Outcome, reconcileDir, reconcileDirSync, reconcileFile, reconcileFileSync } from './core/reconcile.js'
export type { Options, PathLike } from './core/request.js'
export { type WriteOptions, writePrivateFile, writePrivateFileSync } from './core/write.js'
export { type ErrorCode, PrivateFsError } from './errors.js'
export type { Home, HomeOptions } from './home/types.js'
export { openHome, openHomeSync } from './home.js'
export { isContainer } from './policy/container.js'
export { type Env, type Owner, type Policy, type PolicyOptions, resolvePolicy } from './policy/policy.js'
export type { Exposure } from './tree/exposure.js'
export type { Finding } from './tree/findings.js'
export type { Progress, Report } from './tree/report.js'
export { auditTree, reconcileTree, type TreeOptions } from './tree/scan.js'
export type { Selection } from './tree/select.js'
