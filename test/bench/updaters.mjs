// Ways to add 1 to a count in a JSON file under a lock. Each flushes the file and its directory.

import assert from 'node:assert'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import fsp from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { jsonStore } from '@openclaw/fs-safe/store'
import lockfile from 'proper-lockfile'
import writeFileAtomic from 'write-file-atomic'
import * as pfs from '../../dist/index.js'

const add = (value) => ({ ...value, count: value.count + 1 })
const addToText = (text) => `${JSON.stringify(add(JSON.parse(text)), null, 2)}\n`

/** The peers retry as eagerly as we do. */
const RETRY = { retries: 100_000, factor: 1, minTimeout: 2, maxTimeout: 4, randomize: true }

export function updaters(root) {
  const file = `${root}/auth.json`
  const home = pfs.openHomeSync({ app: 'bench', dir: root, secrets: ['auth.json'] })
  const store = jsonStore({ filePath: file, durable: true, lock: { retry: RETRY } })
  async function rewrite(write) {
    await write(addToText(await fsp.readFile(file, 'utf8')))
    const dir = await fsp.open(root)
    await dir.sync().finally(() => dir.close())
  }
  return {
    promise: () => pfs.updatePrivateFile(file, addToText, 'utf8'),
    home: () => home.updateJson('auth.json', add),
    // It takes no lock at all.
    bare: () =>
      rewrite((text) =>
        fsp.writeFile(`${file}.tmp`, text, { mode: 0o600, flush: true }).then(() => fsp.rename(`${file}.tmp`, file)),
      ),
    async 'proper-lockfile'() {
      const release = await lockfile.lock(file, { retries: { ...RETRY, retries: 5000 } })
      await rewrite((text) => writeFileAtomic(file, text)).finally(release)
    },
    'fs-safe': () => store.update(add),
  }
}

const script = fileURLToPath(import.meta.url)

/** The time of one update while several processes each make `count`. Starting and warming them up is not timed. */
export async function inProcesses(root, name, processes, count) {
  const read = () => JSON.parse(fs.readFileSync(`${root}/auth.json`)).count
  const children = Array.from({ length: processes }, () => fork(script, [root, name, count]))
  const all = (event) => Promise.all(children.map((child) => once(child, event)))
  await all('message')
  const [before, start] = [read(), performance.now()]
  for (const child of children) child.send('go')
  await all('message')
  const micros = ((performance.now() - start) * 1000) / (processes * count)
  for (const child of children) child.kill()
  assert.equal(read() - before, processes * count, `${name} lost updates`)
  return { micros }
}

if (process.argv[1] === script) {
  const [root, name, count] = process.argv.slice(2)
  const update = updaters(root)[name]
  for (let i = 0; i < 50; i++) await update()
  process.send('ready')
  await once(process, 'message')
  for (let i = 0; i < Number(count); i++) await update()
  process.send('done')
}
