export { type BrowserProfile, openBrowserProfile } from './adapters/browser-profile.js'
export {
  type CacheEntry,
  type CacheWriteOptions,
  type MediaCache,
  openMediaCache,
  type PruneOptions,
} from './adapters/media-cache.js'
export { type SharedWriteOptions, writeSharedFile } from './adapters/shared-file.js'
export {
  type ShellScriptOptions,
  type ShellScripts,
  shellSnapshotScripts,
  type WrapOptions,
} from './adapters/shell-scripts.js'
export { createShellSnapshot, type ShellSnapshot, type ShellSnapshotOptions } from './adapters/shell-snapshot.js'
export { prepareSqlite, prepareSqliteSync } from './adapters/sqlite.js'
export { type CopyOptions, copyPrivate } from './archive/copy.js'
export { type ExportPathOptions, prepareExportPath } from './archive/destination.js'
export { type ExportOptions, type ExportResult, exportArchive } from './archive/export.js'
export { findArchives } from './archive/find.js'
export { type ImportOptions, importArchive } from './archive/import.js'
export type { ExportProgress, TransferOptions, TransferResult } from './archive/meter.js'
export type { BackupSqlite } from './archive/reader.js'
export type { Skipped, SkipReason } from './archive/rules.js'
export type { Data, DataStream, Options, PathLike } from './core/index.js'
export {
  createPrivateDir,
  createPrivateDirSync,
  type Outcome,
  openPrivateFile,
  openPrivateFileSync,
  type ReadOptions,
  readPrivateFile,
  readPrivateFileSync,
  reconcileDir,
  reconcileDirSync,
  reconcileFile,
  reconcileFileSync,
  type WriteOptions,
  writePrivateFile,
  writePrivateFileSync,
} from './core/index.js'
export { type ErrorCode, PrivateFsError } from './errors.js'
export type { Declarations } from './home/names.js'
export { openHome, openHomeSync } from './home/open.js'
export type { Home, HomeOptions } from './home/types.js'
export { isContainer } from './policy/container.js'
export {
  type Env,
  type Owner,
  type Policy,
  type PolicyOptions,
  type PolicySource,
  resolvePolicy,
} from './policy/policy.js'
export { type AppendOptions, appendPrivateFile, appendPrivateFileSync } from './state/append.js'
export type { ReadJsonOptions, UpdateJsonOptions, WriteJsonOptions } from './state/json.js'
export { type Lock, type LockOptions, lockPrivateFile } from './state/lock.js'
export { createPrivateTempDir, type TempDir, type TempDirOptions } from './state/temp-dir.js'
export { type Change, type UpdateOptions, updatePrivateFile } from './state/update.js'
export type { Exposure } from './tree/exposure.js'
export type { Finding } from './tree/findings.js'
export type { Progress, Report } from './tree/report.js'
export { auditTree, reconcileTree, type TreeOptions } from './tree/scan.js'
export type { Selection } from './tree/select.js'
