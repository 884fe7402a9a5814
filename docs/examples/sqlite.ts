// A private database, exported while it is open. node:sqlite needs Node 22.13 or later.

import { DatabaseSync } from 'node:sqlite'
import { openHome } from 'private-fs'

const home = await openHome({ app: 'acme' })
const db = new DatabaseSync(await home.sqlite('chat.db'))
db.exec("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS chat (text); INSERT INTO chat VALUES ('hello')")

const { path } = await home.exportArchive({
  backupSqlite(source, target) {
    const reader = new DatabaseSync(source)
    try {
      // Without a busy timeout, the backup fails whenever another connection is writing.
      reader.exec('PRAGMA busy_timeout = 30000')
      reader.prepare('VACUUM INTO ?').run(target)
    } finally {
      reader.close()
    }
  },
})
console.log(path)
db.close()
