// move-in.ts <directory>. Brings an older install's files into the home, credentials included, and leaves the old ones.

import { openHome } from 'private-fs'
import { backupSqlite } from './backup-sqlite.js'

const home = await openHome({ app: 'acme', secrets: ['auth.json'] })
const { entries } = await home.copyIn(process.argv[2] ?? '', '.', {
  exclude: ['**/*.log'],
  backupSqlite,
})
console.log(`Copied ${entries} entries into ${home.dir}`)
