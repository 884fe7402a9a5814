// Names that mean something: those that we make up, and SQLite's.

import { crypto } from '../node.js'

export const randomName = (): string => crypto().randomUUID().replaceAll('-', '')

export const stagedName = (): string => `.private-fs-${randomName()}.tmp`

/** write-file-atomic adds a number of its own. */
export const isStagedName = (name: string): boolean => name.startsWith('.private-fs-') && /\.tmp(\.\d+)?$/.test(name)

/** Starts the name of a shell snapshot's directory, and of each file in it. */
export const SNAPSHOT = 'private-fs-shell'

export const isSnapshotName = (name: string): boolean =>
  name.startsWith(SNAPSHOT) && /^(-[\da-f]{32}|\.(vars|cwd|\w{10}))$/.test(name.slice(SNAPSHOT.length))

export const SIDECARS: readonly string[] = ['-wal', '-shm', '-journal']
export const SIDECAR = new RegExp(`(${SIDECARS.join('|')})$`)

/** The usual name of a database or of its sidecar. */
export const isSqliteName = (name: string): boolean => /\.(db|sqlite3?)$/i.test(name.replace(SIDECAR, ''))

const STALE_MS = 24 * 60 * 60 * 1000

/** Whether a staged entry is so old that its writer must have died. */
export const isStale = (name: string, mtimeMs: number): boolean => isStagedName(name) && Date.now() - mtimeMs > STALE_MS
