// restore.ts <archive>. Restores an export so that the policy applies, which `tar -x` would not do.
// Links and execute bits are not restored.

import fs from 'node:fs'
import path from 'node:path'
import { createPrivateDir, openHome, writePrivateFile, writeSharedFile } from 'private-fs'
import { extract } from 'tar'

const shared = ['public']
const home = await openHome({ app: 'acme', secrets: ['auth.json'], shared })
const { policy } = home

// Restoring over old files would mix two states: a leftover -wal corrupts the database that lands beside it.
if (!process.argv[2] || fs.readdirSync(home.dir).length > 0) {
  console.error(
    `Give an archive, and first move the contents of ${home.dir} away or point ACME_HOME at a new directory.`,
  )
  process.exit(2)
}

const unpacked = home.path('restoring')
await createPrivateDir(unpacked, { secret: true })
try {
  await extract({ file: path.resolve(process.argv[2]), cwd: unpacked, strip: 1, strict: true })
  for (const entry of fs.readdirSync(unpacked, { recursive: true, withFileTypes: true })) {
    const source = path.join(entry.parentPath, entry.name)
    const name = path.relative(unpacked, source)
    const target = home.path(name)
    if (shared.includes(name.split(path.sep)[0] ?? '')) {
      if (entry.isDirectory()) fs.mkdirSync(target)
      else if (entry.isFile()) await writeSharedFile(target, fs.readFileSync(source))
    } else if (entry.isDirectory()) await createPrivateDir(target, { policy })
    else if (entry.isFile()) await writePrivateFile(target, fs.createReadStream(source), { policy })
  }
} finally {
  fs.rmSync(unpacked, { recursive: true })
}
console.log(`Restored into ${home.dir}`)
