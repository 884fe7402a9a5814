// The facade: binds one directory and one policy to the rest of the library.

import type { FileHandle } from 'node:fs/promises'
import { type BrowserProfile, openBrowserProfile } from './adapters/browser-profile.js'
import { type ExportOptions, type ExportResult, exportTree } from './adapters/export/archive.js'
import { EXPORTS } from './adapters/export/destination.js'
import { type MediaCache, openMediaCache } from './adapters/media-cache.js'
import { createShellSnapshot, type ShellSnapshot, type ShellSnapshotOptions } from './adapters/shell-snapshot.js'
import { prepareSqliteSync } from './adapters/sqlite.js'
import { isSafeParent } from './core/ancestors.js'
import type { Data, DataStream } from './core/content.js'
import { createDirectory, createPrivateDirSync } from './core/directory.js'
import { openPrivateFile, openPrivateFileSync } from './core/open.js'
import { type ReadOptions, readPrivateFile, readPrivateFileSync } from './core/read.js'
import { invalidPath, type Options, type PathLike, request, serve } from './core/request.js'
import type { Outcome } from './core/settle.js'
import { type WriteOptions, writePrivateFile, writePrivateFileSync } from './core/write.js'
import { adoptOwner, homeDirectory } from './home/directory.js'
import { type Declarations, Names } from './home/names.js'
import { startUp } from './home/startup.js'
import { callerUid, paths } from './node.js'
import { appName, type Policy, type PolicyOptions, resolvePolicy } from './policy/policy.js'
import type { Finding } from './tree/findings.js'
import { type Report, scanTree, type TreeOptions } from './tree/scan.js'
import { fold, innerName, relativeName } from './tree/select.js'
import { pathOf } from './tree/walk.js'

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
type AsText = Bound<ReadOptions> & { encoding: BufferEncoding }
type AsBytes = Bound<ReadOptions> & { encoding?: undefined }

/** An app's directory. Each method is the function of the same purpose, with the home's policy and declarations. */
export interface Home {
  /** The absolute path. */
  readonly dir: string
  /** With the `owner` that root took on, if it did. */
  readonly policy: Policy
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
  writeFile(name: string, data: Data | DataStream, options?: Bound<WriteOptions>): Promise<Outcome>
  writeFileSync(name: string, data: Data, options?: Bound<WriteOptions>): Outcome
  /** See `readPrivateFile`. */
  readFile(name: string, options: AsText): Promise<string>
  readFile(name: string, options?: AsBytes): Promise<Buffer>
  readFile(name: string, options?: Bound<ReadOptions>): Promise<Buffer | string>
  readFileSync(name: string, options: AsText): string
  readFileSync(name: string, options?: AsBytes): Buffer
  readFileSync(name: string, options?: Bound<ReadOptions>): Buffer | string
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
}

const CACHE = 'cache'

function bind(app: string, dir: string, policy: Policy, names: Names, findings: Finding[]): Home {
  const at = (relative: string) => pathOf(dir, { relative })
  const follows = (relative: string) => names.declared.has(fold(relative))

  /** The path and the options for reading a name. */
  function reading<T extends Options>(name: string, options?: T): [string, T, string] {
    const relative = innerName(dir, name)
    const secret = names.isSecret(relative) || options?.secret
    return [
      at(relative),
      { ...options, policy, secret, followSymlinks: follows(relative) || options?.followSymlinks } as T,
      relative,
    ]
  }

  /** The same for creating or changing one. */
  function writing<T extends Options>(name: string, options?: T): [string, T, string] {
    const bound = reading(name, options)
    const relative = bound[2]
    if (names.isShared(relative)) {
      throw invalidPath(
        name,
        'is declared shared, and this call would make it private. Use writeSharedFile(home.path(name)).',
      )
    }
    // A missing parent would get the policy's mode, which is not a secret's.
    const above = names.secretAbove(relative)
    if (above) createPrivateDirSync(at(above), { policy, secret: true, followSymlinks: true })
    return bound
  }

  function call<O extends Options, A extends unknown[], R>(
    fn: (path: string, ...rest: [...A, O]) => R,
    [path, options]: [string, O, string],
    ...args: A
  ): R {
    return fn(path, ...args, options)
  }

  const opening = (name: string, flags: string, options?: Options) =>
    (/[wa+]/.test(flags) ? writing : reading)(name, options)

  function createDirSync(name: string, options?: Options): Outcome {
    const [path, bound, relative] = writing(name, options)
    return serve(request(path, names.leadsToShare(relative) ? 'passage' : 'dir', bound), createDirectory)
  }

  const sqliteSync = (name: string, options?: Options) => call(prepareSqliteSync, writing(name, options))

  const scan = (repair: boolean) => (options?: TreeOptions) =>
    scanTree(
      dir,
      { ...options, policy },
      { repair, home: true, shared: names.shared, isSecret: (name) => names.isSecret(name) },
    )

  return Object.freeze({
    dir,
    policy,
    findings,
    path: (...parts) => at(parts.length === 0 ? '' : relativeName(dir, parts.join(paths.sep))),
    createDirSync,
    createDir: async (name, options) => createDirSync(name, options),
    openFileSync: (name, flags, options) => call(openPrivateFileSync, opening(name, flags, options), flags),
    openFile: async (name, flags, options) => call(openPrivateFile, opening(name, flags, options), flags),
    writeFileSync: (name, data, options) => call(writePrivateFileSync, writing(name, options), data),
    writeFile: async (name, data, options) => call(writePrivateFile, writing(name, options), data),
    readFileSync: ((name: string, options?: ReadOptions) =>
      call(readPrivateFileSync, reading(name, options))) as Home['readFileSync'],
    readFile: (async (name: string, options?: ReadOptions) =>
      call(readPrivateFile, reading(name, options))) as Home['readFile'],
    audit: scan(false),
    reconcile: scan(true),
    browserProfile: async (name = 'chrome-debug', options) => call(openBrowserProfile, writing(name, options)),
    mediaCache: async (name, options) =>
      call(openMediaCache, writing(`${CACHE}/${innerName(at(CACHE), name)}`, options)),
    sqliteSync,
    sqlite: async (name, options) => sqliteSync(name, options),
    shellSnapshot: async (options) =>
      createShellSnapshot({
        ...options,
        policy,
        dir: options?.dir ?? (isSafeParent(dir, callerUid()) ? dir : undefined),
      }),
    exportArchive: (options = {}) =>
      exportTree(
        dir,
        { ...options, policy, name: options.name ?? app, dir: options.dir ?? at(EXPORTS) },
        { secrets: names.secrets, declared: names.declared, cache: CACHE },
      ),
  } satisfies Home)
}

function warn(findings: readonly Finding[]): void {
  const lines = findings.map(({ message, remedy }) =>
    remedy && !message.includes('chown') && !message.includes('chmod') ? `${message} To fix it: ${remedy}` : message,
  )
  const more = lines.length > 10 ? [`and ${lines.length - 10} more, in home.findings`] : []
  process.emitWarning([...lines.slice(0, 10), ...more].join('\n'), {
    type: 'PrivateFsWarning',
    code: 'PRIVATE_FS_FINDINGS',
  })
}

/** The synchronous form of `openHome`. */
export function openHomeSync(options: HomeOptions): Home {
  const app = appName(options?.app)
  const declared = resolvePolicy(options)
  const dir = homeDirectory(options.dir, declared, options.env)
  const names = new Names(dir, options)
  const policy = adoptOwner(request(dir, 'home', { policy: declared }))
  const findings = startUp(request(dir, 'home', { policy, followSymlinks: true }), names)
  if (options.onFinding) for (const finding of findings) options.onFinding(finding)
  else if (findings.length > 0) warn(findings)
  return bind(app, dir, policy, names, findings)
}

/**
 * An app's whole start-up: resolves the policy, creates or heals the home and its declared names, and binds the rest
 * of the library to them. It throws only about the home itself; whatever else it can't fix is a finding.
 */
export async function openHome(options: HomeOptions): Promise<Home> {
  return openHomeSync(options)
}
