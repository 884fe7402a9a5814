// What stays out of an export, and what is a database.

import type { Stats } from 'node:fs'
import { child } from '../../core/locate.js'
import { isSnapshotName, isStagedName } from '../../core/names.js'
import { lstat, trace } from '../../core/trace.js'
import { callerUid, paths } from '../../node.js'
import { belongsTo, fold } from '../../tree/select.js'
import type { Entry } from '../../tree/walk.js'
import { SIDECARS } from '../sqlite.js'
import { isExportName } from './destination.js'

/** Why an entry is not in the archive or, for `truncated`, is there with its lost end filled with zeros. */
export type SkipReason =
  | 'credential'
  | 'secret'
  | 'browser-profile'
  | 'cache'
  | 'staged'
  | 'snapshot'
  | 'export'
  | 'excluded'
  | 'special-file'
  | 'outside-link'
  | 'sidecar'
  | 'vanished'
  | 'truncated'

/** `auth.json` and `.env`, with the names that editors, backups and environments give them. */
const CREDENTIAL = /^[.#]?(auth([^a-z].*)?\.json|\.env(rc)?)([^a-z].*)?$|\.env$/is

const DATABASE = /\.(db|sqlite3?)$/i
const SIDECAR = new RegExp(`(${SIDECARS.join('|')})$`)

/** A name at the length limit has no longer sibling. */
const hasSibling = (at: string, suffix: string): boolean =>
  Buffer.byteLength(paths.basename(at)) + suffix.length <= 255 && lstat(at + suffix) !== undefined

export const isDatabase = (name: string, at: string): boolean =>
  DATABASE.test(name) || DATABASE.test(at) || hasSibling(at, '-wal') || hasSibling(at, '-shm')

export function isSidecar({ name, at }: Entry): boolean {
  if (!SIDECAR.test(name)) return false
  const base = at.replace(SIDECAR, '')
  return DATABASE.test(base) || (lstat(base)?.isFile() === true && isDatabase(base, base))
}

const isBrowserProfile = ({ at }: Entry): boolean =>
  lstat(child(at, 'Local State')) !== undefined || lstat(child(at, 'cookies.sqlite')) !== undefined

export function reasonByName(name: string, entry: Entry): SkipReason | undefined {
  if (CREDENTIAL.test(name)) return 'credential'
  if (isStagedName(name)) return 'staged'
  if (isSnapshotName(name)) return 'snapshot'
  if (isExportName(name)) return 'export'
  return entry.stat.isDirectory() && isBrowserProfile(entry) ? 'browser-profile' : undefined
}

/** Returns a test for whether an entry is one of these files under any name: a link's target, a copy or a hard link. */
export function aliasTest(files: readonly string[]): (real: string, stat: Stats) => boolean {
  const targets = files.map((path) => trace(path, callerUid()))
  return (real, stat) =>
    targets.some(
      (target) =>
        belongsTo(fold(real), fold(target.real)) ||
        (stat.nlink > 1 && stat.ino === target.stat?.ino && stat.dev === target.stat.dev),
    )
}
