// What this library leaves on disk while a process runs, and so may leave behind.

/** write-file-atomic adds a number of its own. */
export const isStagedName = (name: string): boolean => name.startsWith('.private-fs-') && /\.tmp(\.\d+)?$/.test(name)

/** Starts the name of a shell snapshot's directory, and of each file in it. */
export const SNAPSHOT = 'private-fs-shell'

export const isSnapshotName = (name: string): boolean =>
  name.startsWith(SNAPSHOT) && /^(-[\da-f]{32}|\.(vars|cwd|\w{10}))$/.test(name.slice(SNAPSHOT.length))

const STALE_MS = 24 * 60 * 60 * 1000

/** Whether a staged entry is so old that its writer must have died. */
export const isStale = (name: string, mtimeMs: number): boolean => isStagedName(name) && Date.now() - mtimeMs > STALE_MS
