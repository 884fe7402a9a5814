// restore.ts <archive>. Restores an export so that the policy applies, which `tar -x` would not do.

import { openHome } from 'private-fs'

const home = await openHome({ app: 'acme', secrets: ['auth.json'], shared: ['public'] })
const { entries } = await home.importArchive(process.argv[2] ?? '')
console.log(`Restored ${entries} entries into ${home.dir}`)
