// Where an export goes when the caller names no file.

import {
  absolute,
  createUnplanted,
  foreignOwner,
  openPrivateFileSync,
  type PathLike,
  type Request,
  refusePlanted,
  request,
  trace,
  userHomeOf,
} from '../core/index.js'
import { hasCode, invalidPath, PrivateFsError } from '../errors.js'
import { extension } from '../extension.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { actsForOwner, isForeign } from '../policy/decide.js'
import { appName, type Policy, policyOf, unmanaged } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { callerUid, child, os, paths } from '../sys/platform.js'
import { quote } from '../text.js'

/** What `prepareExportPath` takes. */
export interface ExportPathOptions {
  /** Names the fall-back directories. */
  app: string
  /** Starts the file's name. One path segment. */
  name: string
  /** The first choice of directory. */
  dir?: PathLike
  /** Default: `'.tar.gz'`. */
  ext?: string
  policy?: Policy
}

const PATH_OPTIONS: Schema<ExportPathOptions> = { app: PARSED, name: PARSED, dir: PARSED, ext: PARSED, policy: PARSED }

export const EXPORTS = 'profile-exports'

/** One of the directories that we choose, or an archive that `timestamped` named. */
export const isExportName = (name: string): boolean =>
  /^(\.[\w.-]+-)?profile-exports$|-profile-exports-\d+$/.test(name) ||
  /-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z\.(tar(\.\w+)?|tgz|zip|7z)$/.test(name)

export function exportName(name: string): string {
  const trimmed = typeof name === 'string' ? name.trim().replace(/\/$/, '') : ''
  if (/^(?!\.\.?$)[^/\\\p{Cc}]+$/u.test(trimmed) && Buffer.byteLength(trimmed) <= 190) return trimmed
  throw invalidPath(name, 'is not a name for an export. Use one path segment of up to 190 bytes.')
}

let lastTime = 0

/** No two calls in a process give the same name. */
export function timestamped(name: string, ext: string): string {
  lastTime = Math.max(lastTime + 1, Date.now())
  return `${name}-${new Date(lastTime).toISOString().replace(/[:.]/g, '-')}${ext}`
}

/** The checkout around a directory, by its own ancestry. An error propagates: we never guess that there is none. */
function checkoutAround(dir: string): string | undefined {
  for (let { real } = trace(dir, callerUid()); ; real = paths.dirname(real)) {
    if (sys.lstat(child(real, '.git'))) return real
    if (real === paths.dirname(real)) return undefined
  }
}

/** Returns the checkout around the directory or, if there is none, makes it ready. */
function prepare(dir: string, policy: Policy): string | undefined {
  // Even where a group shares the home, an export holds one account's view of everything.
  const req: Request = { ...request(dir, 'dir', { policy: unmanaged(policy), secret: true }), follow: 'never' }
  const { stat } = refusePlanted(req)
  if (stat && (isForeign(req, stat) || (stat.uid === 0 && req.caller !== 0))) throw foreignOwner(dir, stat, req)
  const checkout = checkoutAround(dir)
  if (!checkout) createUnplanted(req)
  return checkout
}

/** The first usable of `dir`, `~/.<app>-profile-exports` and `<app>-profile-exports-<uid>` in the temp directory. */
export function exportDirectory(app: string | undefined, dir: PathLike | undefined, policy: Policy): string {
  const first = dir === undefined ? undefined : absolute(dir)
  const userHome = userHomeOf(policy)
  const caller = callerUid()
  const uid = actsForOwner({ policy, caller }) ? policy.owner?.uid : caller
  const candidates = [
    first,
    app && userHome && paths.resolve(userHome, `.${app}-${EXPORTS}`),
    app && paths.resolve(os().tmpdir(), `${app}-${EXPORTS}-${uid}`),
  ]
  const checkouts = new Set<string>()
  let failure: unknown
  for (const candidate of candidates) {
    if (!candidate) continue
    try {
      const checkout = prepare(candidate, policy)
      if (!checkout) return candidate
      checkouts.add(checkout)
    } catch (error) {
      // The caller's own choice being read-only or full is a fault to report, not a reason to go elsewhere.
      if (candidate === first && !(error instanceof PrivateFsError)) throw error
      failure = error
    }
  }
  if (failure) throw failure
  const found = `Every place for the export is inside a git checkout (${[...checkouts].map(quote).join(', ')}), where it could be committed.`
  throw new PrivateFsError('ERR_INSIDE_CHECKOUT', `${found} Pass output, with a path outside it.`, first)
}

function reservePath(options: ExportPathOptions): string {
  const policy = policyOf(options)
  const name = exportName(options.name)
  const ext = extension(options.ext ?? '.tar.gz')
  const dir = exportDirectory(appName(options.app), options.dir, policy)
  for (;;) {
    const path = child(dir, timestamped(name, ext))
    try {
      release(openPrivateFileSync(path, 'wx', { policy, secret: true }))
      return path
    } catch (error) {
      if (!hasCode(error, 'EEXIST')) throw error
    }
  }
}

/** Makes a new, empty, owner-only `<name>-<timestamp>.tar.gz` outside any git checkout, for an app's own archiver. */
export function prepareExportPath(options: ExportPathOptions): Promise<string> {
  return promised(() => reservePath(readOptions(options, PATH_OPTIONS)))
}
