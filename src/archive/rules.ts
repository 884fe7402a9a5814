// What a name says about an entry: that it stays out of an export, or that it is a database.

import { isSqliteName, oddlyNamedDatabases, SIDECAR } from '../state/databases.js'
import { isSnapshotName } from '../state/names.js'
import * as sys from '../sys/fs.js'
import { child, paths } from '../sys/platform.js'
import type { Entry } from '../tree/walk.js'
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

/** An entry, with its path from the source. */
export interface Member extends Entry {
  readonly path: string
}

/** `auth.json` and `.env`, with the names that copies, backups and environments give them. */
const CREDENTIAL =
  /(^|[^a-z])auth([^a-z].*)?\.json([^a-z].*)?$|^\.env(rc)?([^a-z].*)?$|\.env([.~-](bak|backup|old|orig|local|\d+)?)?$/is

/** The file that an editor's `.name.swp` or `#name#` is a copy of. */
export const withoutEditorMarks = (path: string): string =>
  path.replace(/(?<=^|[/\\])(?:\.([^/\\]+)\.sw[a-p]|#([^/\\]+)#)$/, '$1$2')

export const isCredential = (name: string): boolean => CREDENTIAL.test(withoutEditorMarks(name))

/** A name at the length limit has no longer sibling. */
const hasSibling = (at: string, suffix: string): boolean =>
  Buffer.byteLength(paths.basename(at)) + suffix.length <= 255 && sys.lstat(at + suffix) !== undefined

const looksLikeDatabase = (real: string, at: string): boolean =>
  isSqliteName(real) || oddlyNamedDatabases.has(real) || hasSibling(at, '-wal') || hasSibling(at, '-shm')

export const isDatabase = ({ path, real, at }: Member): boolean => isSqliteName(path) || looksLikeDatabase(real, at)

export function isSidecar({ name, real, at }: Member): boolean {
  if (!SIDECAR.test(name)) return false
  const base = at.replace(SIDECAR, '')
  return (
    isSqliteName(name) || (sys.lstat(base)?.isFile() === true && looksLikeDatabase(real.replace(SIDECAR, ''), base))
  )
}

const isBrowserProfile = ({ at }: Entry): boolean =>
  sys.lstat(child(at, 'Local State')) !== undefined || sys.lstat(child(at, 'cookies.sqlite')) !== undefined

/** What this library or the file system made, which is nobody's data. */
export function reasonByOrigin({ name, stat }: Entry): SkipReason | undefined {
  if (isSnapshotName(name)) return 'snapshot'
  if (isExportName(name)) return 'export'
  return name === 'lost+found' && stat.uid === 0 ? 'special-file' : undefined
}

export const reasonByContents = (entry: Entry): SkipReason | undefined =>
  entry.stat.isDirectory() && isBrowserProfile(entry) ? 'browser-profile' : undefined
