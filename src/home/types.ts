import type { FileHandle } from 'node:fs/promises'
import type { BrowserProfile } from '../adapters/browser-profile.js'
import type { MediaCache } from '../adapters/media-cache.js'
import type { ShellSnapshot, ShellSnapshotOptions } from '../adapters/shell-snapshot.js'
import type { CopyOptions } from '../archive/copy.js'
import type { ExportOptions, ExportResult } from '../archive/export.js'
import type { ImportOptions } from '../archive/import.js'
import type { TransferResult } from '../archive/meter.js'
import type {
  AsBytes,
  AsText,
  Data,
  DataStream,
  Options,
  Outcome,
  PathLike,
  ReadOptions,
  WriteOptions,
} from '../core/index.js'
import type { NoOptions } from '../options.js'
import type { Policy, PolicyOptions, PolicySource } from '../policy/policy.js'
import type { AppendOptions } from '../state/append.js'
import type { ReadJsonOptions, UpdateJsonOptions, WriteJsonOptions } from '../state/json.js'
import type { Lock, LockOptions } from '../state/lock.js'
import type { TempDir } from '../state/temp-dir.js'
import type { Change, UpdateOptions } from '../state/update.js'
import type { Finding } from '../tree/findings.js'
import type { Report } from '../tree/report.js'
import type { TreeOptions } from '../tree/scan.js'
import type { Declarations } from './names.js'

/** What `openHome` takes. */
export interface HomeOptions extends PolicyOptions, Declarations {
  /** Names the directory `~/.<app>` and the variables `<APP>_HOME`, `<APP>_MANAGED` and so on. */
  app: string
  /** The home, whatever `<APP>_HOME` says. A leading `~` expands. */
  dir?: PathLike
  /** Gets each finding of the startup. Default: one process warning for all of them. */
  onFinding?: (finding: Finding) => void
}

/** A function's options, less the policy, which is the home's. */
type Bound<T> = Omit<T, 'policy'>

/** An app's directory. Each method is the function of the same purpose, with the home's policy and declarations. */
export interface Home {
  /** The absolute path. */
  readonly dir: string
  /** With the `owner` that root took on, if it did. */
  readonly policy: Policy
  /** Where the policy came from. */
  readonly policySource: PolicySource
  /** The names that were declared. */
  readonly declared: Readonly<Required<Declarations>>
  /** What startup could not or may not fix. */
  readonly findings: readonly Finding[]
  /** The absolute path of a name. One that leaves the home is `ERR_INVALID_PATH`. */
  path(...parts: string[]): string
  /** See `createPrivateDir`. */
  createDir(name: string, options?: Bound<Options>): Promise<Outcome>
  createDirSync(name: string, options?: Bound<Options>): Outcome
  /** See `openPrivateFile`. */
  openFile(name: string, flags: string, options?: Bound<Options>): Promise<FileHandle>
  openFileSync(name: string, flags: string, options?: Bound<Options>): number
  /** See `writePrivateFile`. */
  writeFile(name: string, data: Data | DataStream, options?: Bound<WriteOptions> | BufferEncoding): Promise<Outcome>
  writeFileSync(name: string, data: Data, options?: Bound<WriteOptions> | BufferEncoding): Outcome
  /** See `readPrivateFile`. */
  readFile(name: string, options: AsText<Bound<ReadOptions>>): Promise<string>
  readFile(name: string, options?: AsBytes<Bound<ReadOptions>>): Promise<Buffer>
  readFile(name: string, options?: Bound<ReadOptions> | BufferEncoding): Promise<Buffer | string>
  readFileSync(name: string, options: AsText<Bound<ReadOptions>>): string
  readFileSync(name: string, options?: AsBytes<Bound<ReadOptions>>): Buffer
  readFileSync(name: string, options?: Bound<ReadOptions> | BufferEncoding): Buffer | string
  /** See `appendPrivateFile`. */
  appendFile(name: string, data: Data, options?: Bound<AppendOptions> | BufferEncoding): Promise<Outcome>
  appendFileSync(name: string, data: Data, options?: Bound<AppendOptions> | BufferEncoding): Outcome
  /** See `lockPrivateFile`. */
  lock(name: string, options?: Bound<LockOptions>): Promise<Lock>
  /** See `updatePrivateFile`. */
  updateFile(name: string, change: Change<string>, options: AsText<Bound<UpdateOptions>>): Promise<Outcome>
  updateFile(name: string, change: Change<Buffer>, options?: AsBytes<Bound<UpdateOptions>>): Promise<Outcome>
  updateFile(
    name: string,
    change: Change<Buffer | string>,
    options?: Bound<UpdateOptions> | BufferEncoding,
  ): Promise<Outcome>
  /** A missing or blank file gives `undefined`, and one that is not JSON is `ERR_INVALID_JSON`. `T` is not checked. */
  readJson<T = unknown>(name: string, options?: Bound<ReadJsonOptions>): Promise<T | undefined>
  /** `writeFile` of a value, with two-space indents and a final newline. */
  writeJson(name: string, value: unknown, options?: Bound<WriteJsonOptions>): Promise<Outcome>
  /** `updateFile` of a value. `change` returns an object or an array, which is written if it differs, and resolved to. */
  updateJson<T extends object = Record<string, unknown>>(
    name: string,
    change: (value: T | undefined) => T | Promise<T>,
    options?: Bound<UpdateJsonOptions>,
  ): Promise<T>
  /** `createPrivateTempDir` in the home. Exports leave it out. */
  tempDir(options?: NoOptions): Promise<TempDir>
  /** `auditTree` on the home, less its `shared` names. */
  audit(options?: Bound<TreeOptions>): Promise<Report>
  /** `reconcileTree` on the home, less its `shared` names. */
  reconcile(options?: Bound<TreeOptions>): Promise<Report>
  /** See `openBrowserProfile`. The name defaults to `chrome-debug`. */
  browserProfile(name?: string, options?: Bound<Options>): Promise<BrowserProfile>
  /** `openMediaCache` on `cache/<name>`. */
  mediaCache(name: string, options?: Bound<Options>): Promise<MediaCache>
  /** See `prepareSqlite`. */
  sqlite(name: string, options?: Bound<Options>): Promise<string>
  sqliteSync(name: string, options?: Bound<Options>): string
  /** `createShellSnapshot` in the home or, if another account can write to the home, in the temp directory. */
  shellSnapshot(options?: Bound<ShellSnapshotOptions>): Promise<ShellSnapshot>
  /** `exportArchive` of the home, less its secrets and cache, into its `profile-exports`. */
  exportArchive(options?: Bound<ExportOptions>): Promise<ExportResult>
  /** `importArchive` into the home, with its `secrets`, its `shared` names and its declared links. */
  importArchive(archive: PathLike, options?: Bound<ImportOptions>): Promise<TransferResult>
  /** `copyPrivate` to a name, in the same way. The name `'.'` merges a directory into the home itself. */
  copyIn(source: PathLike, name: string, options?: Bound<CopyOptions>): Promise<TransferResult>
}
