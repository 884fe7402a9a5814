// What an entry's origin or contents say: that it is nobody's data, a browser's, or an earlier export.

import { isSnapshotName, isWorkingName, RECORD } from '../state/names.js'
import { SECRET_LIST } from '../state/secret-list.js'
import * as sys from '../sys/fs.js'
import { ifAble } from '../sys/io.js'
import { child, zlib } from '../sys/platform.js'
import type { Entry } from '../tree/walk.js'
import { GZIP_HEADER } from './gzip.js'

/** Why an entry is not in the result or, for `truncated`, is there with its lost end filled with zeros. */
export type SkipReason =
  | 'credential'
  | 'secret'
  | 'browser-profile'
  | 'cache'
  | 'staged'
  | 'record'
  | 'snapshot'
  | 'export'
  | 'excluded'
  | 'special-file'
  | 'outside-link'
  | 'sidecar'
  | 'vanished'
  | 'truncated'

/** An entry that an export, an import or a copy left out. */
export interface Skipped {
  /** From the top of the tree, with forward slashes. */
  path: string
  reason: SkipReason
}

/** What this library keeps for itself, which would do harm in another place. */
export function ownReason(name: string): SkipReason | undefined {
  if (isSnapshotName(name)) return 'snapshot'
  return isWorkingName(name) ? 'staged' : name === SECRET_LIST || name === RECORD ? 'record' : undefined
}

export const isLostAndFound = ({ name, stat }: Entry): boolean => name === 'lost+found' && stat.uid === 0

/** Chromium's headless shell writes no `Local State`, so a profile is also known by what its `Default` holds. */
const CHROMIUM = ['Local Storage/leveldb', 'Network/Cookies', 'Cookies-journal', 'Login Data']
const PROFILE_SIGNS = ['Local State', 'cookies.sqlite', 'key4.db', ...CHROMIUM]

export function isBrowserProfile({ at }: Entry): boolean {
  const has = (name: string) => sys.exists(child(at, name))
  return PROFILE_SIGNS.some(has) || (has('Default') && [...CHROMIUM, 'Cookies'].some((name) => has(`Default/${name}`)))
}

/** Format 1 had no comment. It starts with a directory that is 0700 and names no owner, and its gzip has no time. */
const FORMAT_1 = /^.+\/\|+000700 \|000000 \|000000 \|.{32}5\|{100}ustar\|00\|{64}/s

/** Whether a file that starts so is one of our exports. */
export function isExport(start: Buffer): boolean {
  if (start[0] !== 0x1f || start[1] !== 0x8b) return false
  // The comment ends in the format's version and a NUL.
  if (start.subarray(0, GZIP_HEADER.length - 2).equals(GZIP_HEADER.subarray(0, -2))) return true
  const partly = { finishFlush: zlib().constants.Z_SYNC_FLUSH }
  const inflated = ifAble(() => (start.readUInt32LE(4) === 0 ? zlib().gunzipSync(start, partly) : undefined))
  return FORMAT_1.test(inflated?.toString('latin1', 0, 512).replaceAll('\0', '|') ?? '')
}
