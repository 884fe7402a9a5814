// How to know a SQLite database without harming it. Closing any descriptor on one drops this process's locks on it.

import type { Stats } from 'node:fs'
import { ownDescriptors } from '../sys/descriptors.js'
import * as sys from '../sys/fs.js'
import { identityOf, ifAble, release, SAFE_FLAGS } from '../sys/io.js'
import { isWindows, paths } from '../sys/platform.js'

export const SIDECARS: readonly string[] = ['-wal', '-shm', '-journal']
export const SIDECAR = new RegExp(`(${SIDECARS.join('|')})$`)

/** The usual name of a database or of its sidecar. */
export const isSqliteName = (name: string): boolean => /\.(db|sqlite3?)$/i.test(name.replace(SIDECAR, ''))

const HEADER = 'SQLite format 3\0'

/** Every page size is a multiple of this. */
const PAGE_BYTES = 512

/** Descriptors that we opened on databases because we could not tell whether the process had one. They stay open. */
const kept = new Map<string, number>()

const isHeader = (fd: number): boolean => sys.readStart(fd, HEADER.length).toString('latin1') === HEADER

export function hasSqliteHeader(at: string, stat: Stats): boolean {
  if (stat.size === 0 || stat.size % PAGE_BYTES !== 0) return false
  const identity = identityOf(at, stat)
  const own = ownDescriptors()
  for (const fd of own?.get(identity) ?? [kept.get(identity) ?? []].flat()) {
    // One that was opened only for writing tells nothing, and is not SQLite's.
    const found = ifAble(() => isHeader(fd))
    if (found !== undefined) return found
  }
  const fd = sys.open(at, sys.O_RDONLY | SAFE_FLAGS)
  let found = false
  try {
    found = isHeader(fd)
    return found
  } finally {
    if (found && !own && !isWindows) kept.set(identity, fd)
    else release(fd)
  }
}

/**
 * `maybe` is a file with only a database's name and size, which may be an encrypted one. `has` says whether a sidecar
 * stands beside the file, and `isNamed` whether the file goes by a database's name.
 */
export function databaseSign(
  at: string,
  stat: Stats,
  isNamed: boolean,
  has: (suffix: string) => boolean,
): 'yes' | 'maybe' | 'no' {
  if (has('-wal') || has('-shm') || hasSqliteHeader(at, stat)) return 'yes'
  if (!isNamed || stat.size === 0) return 'no'
  if (has('-journal')) return 'yes'
  return stat.size % PAGE_BYTES === 0 && paths.basename(at).toLowerCase() !== 'thumbs.db' ? 'maybe' : 'no'
}

/** SQLITE_NOTADB as the drivers and the sqlite3 command report it. Some pass on only SQLite's fixed words for it. */
export function saysNotADatabase(error: unknown): boolean {
  const { code, errcode, rawCode, status, message } = Object(error) as Record<string, unknown>
  return (
    code === 'SQLITE_NOTADB' ||
    [code, errcode, rawCode, status].includes(26) ||
    /file is not a database/.test(String(message))
  )
}
