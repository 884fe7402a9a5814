// npm start [-- directory]. A gateway starts up on an install that an older version left open.
// Try it with ACME_HOME_MODE=0701 or ACME_MANAGED=1.

import { execFile, execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs, promisify } from 'node:util'
import Database from 'libsql'
import { createPrivateTempDir, openHome } from 'private-fs'
import { createTempHome } from 'private-fs/testing'
import { backupSqlite } from './backup-sqlite.js'

const [given] = parseArgs({ allowPositionals: true }).positionals
const scratch = given ? undefined : createTempHome({ app: 'acme', scenario: 'legacy' })
const dir = scratch?.dir ?? path.resolve(process.env.INIT_CWD ?? '', given ?? '')

/** The modes of the home and of the two levels below it. */
function modes(name = '.', found = new Map<string, string>()) {
  const stat = fs.lstatSync(path.join(dir, name), { throwIfNoEntry: false })
  if (!stat) return found
  found.set(name, (stat.mode & 0o7777).toString(8).padStart(4, '0'))
  if (stat.isDirectory() && name.split(path.sep).length < 3) {
    for (const entry of fs.readdirSync(path.join(dir, name))) modes(path.join(name, entry), found)
  }
  return found
}

try {
  const before = modes()

  const home = await openHome({
    app: 'acme',
    dir,
    dirs: ['logs', 'sessions'],
    files: ['config.json'],
    secrets: ['auth.json', 'demo-token.json', '.env'],
    shared: ['public'],
    onFinding: ({ message }) => console.log(`Finding: ${message}`),
  })

  await using _instance = await home.lock('gateway', { timeoutMs: 0 })
  const second = await home.lock('gateway', { timeoutMs: 0 }).catch((error) => error.code)
  console.log(`Single-instance lock taken. A second gateway would get: ${second}`)

  // Its own name, so that a real install's auth.json is never overwritten.
  await home.writeJson('demo-token.json', { token: 'expired', expires: 0 })
  const refresher = [...process.execArgv, fileURLToPath(new URL('refresh-token.ts', import.meta.url)), dir]
  for (const { stdout } of await Promise.all([1, 2].map(() => promisify(execFile)(process.execPath, refresher)))) {
    console.log(stdout.trim())
  }
  console.log(`Token read back: ${(await home.readJson<{ token: string }>('demo-token.json'))?.token}`)

  for (const text of ['hello', 'how can I help?'])
    void home.appendFile('sessions/demo.jsonl', `${JSON.stringify({ text })}\n`)
  console.log(`Transcript: ${(await home.readFile('sessions/demo.jsonl', 'utf8')).trim().split('\n').length} lines`)

  const profile = await home.browserProfile('demo-profile')
  await (await profile.openLog()).close()
  console.log(`Browser profile, for --user-data-dir: ${profile.dir}`)

  await using image = await (await home.mediaCache('images')).write('<svg/>', { ext: 'svg' })
  console.log(`Cached: ${path.basename(image.path)}`)

  const db = new Database(await home.sqlite('demo.db'))
  db.exec("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS chat (text); INSERT INTO chat VALUES ('hello')")

  await using shell = await home.shellSnapshot({ omit: ['ACME_TOKEN'] })
  if (process.platform !== 'win32') {
    const sh = (script: string) => execFileSync('sh', ['-c', script], { encoding: 'utf8' }).trim()
    sh(shell.bootstrap)
    sh(shell.wrap('export GREETING=hello'))
    console.log(`A second shell sees: ${sh(shell.wrap('echo "$GREETING"'))}`)
  }

  // Startup touches only the declared names. The rest of a directory that you gave is audited, not changed.
  const { changed, ok } = await (given ? home.audit() : home.reconcile())
  console.log(`Whole tree: ${changed} more narrowed; ${ok ? 'nothing is exposed' : 'some entries are exposed'}`)

  const { path: archive, entries, skipped } = await home.exportArchive({ backupSqlite })
  console.log(`Export: ${entries} entries, without ${skipped.map((each) => each.path).join(', ')}`)

  await using elsewhere = await createPrivateTempDir()
  const restored = await openHome({ app: 'acme', dir: path.join(elsewhere.path, 'acme'), onFinding() {} })
  await restored.importArchive(archive)
  const copy = new Database(await restored.sqlite('demo.db'))
  const { text } = copy.prepare('SELECT text FROM chat').get() as { text: string }
  copy.close()
  const token = (await restored.readJson('demo-token.json')) ? 'came too' : 'did not'
  console.log(`Imported into a new home: the chat came back ("${text}"), and the token ${token}`)

  console.log(`\nbefore  after  ${dir}`)
  for (const [name, mode] of modes()) {
    console.log(`${before.get(name) ?? '   -'}    ${mode}   ${JSON.stringify(name).slice(1, -1)}`)
  }
  db.close()
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
} finally {
  scratch?.dispose()
}
