// restore.ts <archive>. Restores an export into the app's home so that the policy applies, which `tar -x` would not do.
// Stop the app first. Links and execute bits are not restored.

import fs from 'node:fs'
import path from 'node:path'
import { createPrivateDir, openHome, writePrivateFile } from 'private-fs'
import { extract } from 'tar'

const home = await openHome({ app: 'acme', secrets: ['auth.json'] })
const { policy } = home

const unpacked = home.path('restoring')
await createPrivateDir(unpacked, { secret: true })
try {
  await extract({ file: path.resolve(process.argv[2] ?? ''), cwd: unpacked, strip: 1, strict: true })
  for (const entry of fs.readdirSync(unpacked, { recursive: true, withFileTypes: true })) {
    const source = path.join(entry.parentPath, entry.name)
    const target = home.path(path.relative(unpacked, source))
    if (entry.isDirectory()) await createPrivateDir(target, { policy })
    else if (entry.isFile()) await writePrivateFile(target, fs.createReadStream(source), { policy })
  }
} finally {
  fs.rmSync(unpacked, { recursive: true })
}
console.log(`Restored into ${home.dir}`)
