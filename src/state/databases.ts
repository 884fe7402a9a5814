// The files that make up a SQLite database.

export const SIDECARS: readonly string[] = ['-wal', '-shm', '-journal']
export const SIDECAR = new RegExp(`(${SIDECARS.join('|')})$`)

/** The usual name of a database or of its sidecar. */
export const isSqliteName = (name: string): boolean => /\.(db|sqlite3?)$/i.test(name.replace(SIDECAR, ''))

/** In its default journal mode a database with an unusual name shows no sign of being one, so an export asks here. */
export const oddlyNamedDatabases = new Set<string>()
