// move-in.ts <directory>. Brings an older install's files into the home, credentials included, and leaves the old ones.

import Database from 'libsql'
import { openHome } from 'private-fs'

const home = await openHome({ app: 'acme', secrets: ['auth.json'] })
const { entries } = await home.copyIn(process.argv[2] ?? '', '.', {
  exclude: ['**/*.log'],
  backupSqlite(source, target) {
    const db = new Database(source)
    try {
      db.exec('PRAGMA busy_timeout = 30000')
      db.prepare('VACUUM INTO ?').run(target)
    } finally {
      db.close()
    }
  },
})
console.log(`Copied ${entries} entries into ${home.dir}`)
