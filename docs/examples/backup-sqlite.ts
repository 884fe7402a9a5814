// The backupSqlite that an export or a copy needs. For better-sqlite3, change only the import.

import Database from 'libsql'

export function backupSqlite(source: string, target: string) {
  const db = new Database(source)
  try {
    // Without a busy timeout, the backup fails whenever another connection is writing.
    db.exec('PRAGMA busy_timeout = 30000')
    db.prepare('VACUUM INTO ?').run(target)
  } finally {
    db.close()
  }
}
