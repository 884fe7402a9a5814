// Has the caller's own SQLite driver make a consistent copy of a live database.

import { openPrivateFileSync, type Request } from '../core/index.js'
import { codeOf, PrivateFsError } from '../errors.js'
import { withoutOwner } from '../policy/policy.js'
import { withScratch } from '../state/temp-dir.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { child } from '../sys/platform.js'
import { printable, quote } from '../text.js'
import type { BackupSqlite } from './reader.js'

export function needsBackup(database: string): PrivateFsError {
  const found = `${quote(database)} looks like a SQLite database, which a plain copy would tear. Exclude it, or pass`
  const example =
    "backupSqlite(source, target) { const db = new Database(source); try { db.exec('PRAGMA busy_timeout = 30000'); db.prepare('VACUUM INTO ?').run(target) } finally { db.close() } }"
  return new PrivateFsError('ERR_NEEDS_BACKUP', `${found} ${example}`, database)
}

/** The driver's error is the cause, and lends its code. */
function backupFailed(database: string, cause: unknown): Error {
  const message = `backupSqlite failed for ${quote(database)}: ${printable(String((cause as Error)?.message ?? cause))}`
  return Object.assign(new Error(message, { cause }), { code: codeOf(cause), path: database })
}

/** Returns a descriptor on the copy, which has no name any more. */
export function backUp(database: string, beside: Request, backupSqlite: BackupSqlite): Promise<number> {
  const policy = withoutOwner(beside.policy)
  return withScratch(beside, async (scratch) => {
    const target = child(scratch, 'backup.db')
    release(openPrivateFileSync(target, 'wx', { policy, secret: true }))
    await (async () => backupSqlite(database, target))().catch((error) => Promise.reject(backupFailed(database, error)))
    if (sys.stat(target).size === 0 && sys.stat(database).size > 0) {
      const message = `backupSqlite wrote nothing for ${quote(database)}. Have it fill its second argument, and return its promise.`
      throw new PrivateFsError('ERR_NO_OUTPUT', message, database)
    }
    return openPrivateFileSync(target, 'r', { policy })
  })
}
