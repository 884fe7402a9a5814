// The facade: binds one directory and one policy to the rest of the library.

import { openBrowserProfile } from '../adapters/browser-profile.js'
import { openMediaCache } from '../adapters/media-cache.js'
import { createShellSnapshot } from '../adapters/shell-snapshot.js'
import { isInMemory, prepareSqliteSync } from '../adapters/sqlite.js'
import { EXPORTS } from '../archive/destination.js'
import { exportTree } from '../archive/export.js'
import {
  createDirectory,
  createPrivateDirSync,
  type Options,
  type Outcome,
  openPrivateFile,
  openPrivateFileSync,
  type ReadOptions,
  type Request,
  readPrivateFile,
  readPrivateFileSync,
  request,
  serve,
  takingOver,
  wayInto,
  writePrivateFile,
  writePrivateFileSync,
} from '../core/index.js'
import { checkOptions, invalidPath } from '../errors.js'
import { appName, resolvePolicy } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { callerUid, fold, paths } from '../sys/platform.js'
import { runAsync } from '../sys/task.js'
import type { Finding } from '../tree/findings.js'
import type { Report } from '../tree/report.js'
import { scan, type TreeOptions } from '../tree/scan.js'
import { innerName, relativeName } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import { adoptOwner, homeDirectory } from './directory.js'
import { Names } from './names.js'
import { startUp } from './startup.js'
import { inHome, jobFor } from './tree.js'
import type { Home, HomeOptions } from './types.js'

const CACHE = 'cache'

function bind(home: Request, names: Names, findings: Finding[]): Home {
  const { path: dir, policy } = home
  const at = (relative: string) => pathOf(dir, { relative })
  const toRead = (name: string) => at(innerName(dir, name))

  /** The path of a name that is about to be created or changed. */
  function toWrite(name: string): string {
    const relative = innerName(dir, name)
    if (names.isShared(relative)) {
      throw invalidPath(
        name,
        'is declared shared, and this call would make it private. Use writeSharedFile(home.path(name)).',
      )
    }
    // A missing parent would get the policy's mode, which is not a secret's.
    const above = names.secretAbove(relative)
    if (above && !sys.exists(at(above))) createPrivateDirSync(at(above), { policy, secret: true, followSymlinks: true })
    return at(relative)
  }

  const toOpen = (name: string, flags: string) => (/[wa+]/.test(flags) ? toWrite(name) : toRead(name))

  /** The caller's options, with the policy and what was declared about the name. */
  function bound<T extends Options>(name: string, options: T = {} as T): T {
    checkOptions(options)
    const relative = innerName(dir, name)
    const secret = names.isSecret(relative) || options.secret
    return { ...options, policy, secret, followSymlinks: names.declared.has(fold(relative)) || options.followSymlinks }
  }

  function createDirSync(name: string, options?: Options): Outcome {
    const kind = names.leadsToShare(innerName(dir, name)) ? 'parentOfShare' : 'dir'
    return serve(request(toWrite(name), kind, bound(name, options)), createDirectory)
  }

  const readFileSync = (name: string, options?: ReadOptions) => readPrivateFileSync(toRead(name), bound(name, options))
  const readFile = async (name: string, options?: ReadOptions) => readPrivateFile(toRead(name), bound(name, options))
  const sqliteSync = (name: string, options?: Options) =>
    isInMemory(name) ? name : prepareSqliteSync(toWrite(name), bound(name, options))

  async function scanHome(options: TreeOptions = {}, repair: boolean): Promise<Report> {
    checkOptions(options)
    const root = inHome(request(dir, 'home', { policy }))
    return runAsync(scan(root, options, jobFor(root, names, repair)), dir)
  }

  return Object.freeze({
    dir,
    policy,
    findings,
    path: (...parts) => at(parts.length === 0 ? '' : relativeName(dir, parts.join(paths.sep))),
    createDirSync,
    createDir: async (name, options) => createDirSync(name, options),
    openFileSync: (name, flags, options) => openPrivateFileSync(toOpen(name, flags), flags, bound(name, options)),
    openFile: async (name, flags, options) => openPrivateFile(toOpen(name, flags), flags, bound(name, options)),
    writeFileSync: (name, data, options) => writePrivateFileSync(toWrite(name), data, bound(name, options)),
    writeFile: (name, data, options) =>
      takingOver(data, () => writePrivateFile(toWrite(name), data, bound(name, options))),
    readFileSync: readFileSync as Home['readFileSync'],
    readFile: readFile as Home['readFile'],
    audit: (options) => scanHome(options, false),
    reconcile: (options) => scanHome(options, true),
    browserProfile: async (name = 'chrome-debug', options) => openBrowserProfile(toWrite(name), bound(name, options)),
    async mediaCache(name, options) {
      const relative = `${CACHE}/${innerName(at(CACHE), name)}`
      return openMediaCache(toWrite(relative), bound(relative, options))
    },
    sqliteSync,
    sqlite: async (name, options) => sqliteSync(name, options),
    async shellSnapshot(options) {
      return createShellSnapshot({
        ...options,
        policy,
        dir: options?.dir ?? (wayInto(dir, { policy, caller: callerUid() }).steady ? dir : undefined),
      })
    },
    async exportArchive(options = {}) {
      checkOptions(options)
      const chosen = { ...options, policy, name: options.name ?? policy.app, dir: options.dir ?? at(EXPORTS) }
      return exportTree(dir, chosen, { secrets: names.secrets, declared: names.declared, cache: CACHE })
    },
  } satisfies Home)
}

const MAX_WARNED = 10

function warn(findings: readonly Finding[]): void {
  const lines = findings
    .slice(0, MAX_WARNED)
    .map(({ message, remedy }) => (remedy ? `${message} Remedy: ${remedy}` : message))
  if (findings.length > MAX_WARNED) lines.push(`and ${findings.length - MAX_WARNED} more, in home.findings`)
  process.emitWarning(lines.join('\n'), { type: 'PrivateFsWarning', code: 'PRIVATE_FS_FINDINGS' })
}

const NEAR_MISSES = {
  secret: 'List the names in secrets.',
  share: 'List the names in shared.',
  policy: 'Pass the options of resolvePolicy themselves.',
}

/** The synchronous form of `openHome`. */
export function openHomeSync(options: HomeOptions): Home {
  checkOptions(options, NEAR_MISSES)
  const declared = resolvePolicy({ ...options, app: appName(options.app) })
  const dir = homeDirectory(options.dir, declared, options.env)
  const names = new Names(dir, options)
  const policy = adoptOwner(request(dir, 'home', { policy: declared }))
  const home = request(dir, 'home', { policy, followSymlinks: true })
  const findings = startUp(home, names)
  if (options.onFinding) for (const finding of findings) options.onFinding(finding)
  else if (findings.length > 0) warn(findings)
  return bind(home, names, findings)
}

/**
 * An app's whole start-up: resolves the policy, creates or heals the home and its declared names, and binds the rest
 * of the library to them. It throws only about the home itself; whatever else it can't fix is a finding.
 */
export async function openHome(options: HomeOptions): Promise<Home> {
  return openHomeSync(options)
}
