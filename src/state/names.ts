// The names of what this library keeps on disk while a process runs, and so may leave behind.

import { isSigned, livenessOf } from '../sys/maker.js'
import { crypto } from '../sys/platform.js'
import { caseless } from '../text.js'

const OURS = '.private-fs-'

/** write-file-atomic adds a number of its own. */
const isStagedName = (name: string): boolean => name.startsWith(OURS) && /\.tmp(\.\d+)?$/.test(name)

/** The file in which a home remembers its share. */
export const RECORD = '.private-fs.json'

/** It has no dot in front, since many tools pass over hidden directories. */
export const TEMP_DIR = 'private-fs-temp'

/** Starts the name of a shell snapshot's directory, and of each file in it. */
export const SNAPSHOT = 'private-fs-shell'

function isMadeUp(name: string, prefix: string): boolean {
  const rest = name.startsWith(`${prefix}-`) && name.slice(prefix.length + 1)
  // Format 1 had 32 random digits here.
  return rest !== false && (isSigned(rest) || /^[\da-f]{32}$/.test(rest))
}

export const isSnapshotName = (name: string): boolean =>
  name.startsWith(SNAPSHOT) &&
  (isMadeUp(name, SNAPSHOT) || /^\.(vars|cwd|bash|zsh|\w{10})$/.test(name.slice(SNAPSHOT.length)))

/** A staged entry, a temp directory or a snapshot's directory: it is of no use once its maker has gone. */
export const isTemporaryName = (name: string): boolean =>
  isStagedName(name) || isMadeUp(name, TEMP_DIR) || isMadeUp(name, SNAPSHOT)

const MAX_NAME_BYTES = 200

/** The name of the lock on a file. It holds the file's own, so the file system's rule about case covers both. */
export function lockName(file: string): string {
  const digest = () => crypto().createHash('sha256').update(caseless(file)).digest('hex')
  return `${OURS}${Buffer.byteLength(file) <= MAX_NAME_BYTES ? file : digest()}.lock`
}

/** The name with which a waiter asks to be the next holder of a lock. */
export const claimName = (lock: string): string => lock.replace(/lock$/, 'next')

export const isLockName = (name: string): boolean => name.startsWith(OURS) && name.endsWith('.lock')

export const isClaimName = (name: string): boolean => name.startsWith(OURS) && name.endsWith('.next')

/** Whatever is only ours, and nobody's data to keep. */
export const isWorkingName = (name: string): boolean =>
  isTemporaryName(name) || isLockName(name) || isClaimName(name) || (name.startsWith(OURS) && name.endsWith('.rescue'))

const DAY_MS = 24 * 60 * 60 * 1000

const isUntouched = (mtimeMs: number): boolean => Date.now() - mtimeMs > DAY_MS

/** Whether the maker of an entry has died or, if it can't be checked, has not touched the entry for a day. */
export function isAbandoned(name: string, mtimeMs: number): boolean {
  const liveness = livenessOf(name)
  return liveness === 'unknown' ? isUntouched(mtimeMs) : liveness !== 'alive'
}

/** Whether an entry has lain abandoned for so long that no sweep can be coming for it. */
export const isStale = (name: string, mtimeMs: number): boolean =>
  isTemporaryName(name) && isUntouched(mtimeMs) && isAbandoned(name, mtimeMs)
