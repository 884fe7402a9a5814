// The packed package in other people's test suites, and with their drivers.

import path from 'node:path'
import { expect } from 'vitest'
import { exec, must, nodePath } from '../rigs/child.ts'
import { at, file, link, listing, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { project, tool } from './rig.ts'

const test = needs('linux')
const write = (name, text) => file(`app/${name}`, 0o644, { text })
const own = (name) => [nodePath(), path.resolve('node_modules', name)]

const MOCKED = `
test('a token is saved in memory', async () => {
  const dir = process.env.REAL_HOME
  memfs.fs.mkdirSync(dir, { recursive: true, mode: 0o755 })
  memfs.fs.chmodSync('/', 0o755)
  const home = await pfs.openHome({ app: 'acme', dir, secrets: ['auth.json'] })
  await home.writeFile('auth.json', 'fake')
  await home.updateJson('state.json', () => ({ n: 1 }))
  await pfs.writeSharedFile(home.path('shared'), 'fake')
  expect(memfs.fs.readFileSync(home.path('auth.json'), 'utf8')).toBe('fake')
  expect(memfs.fs.statSync(home.path('auth.json')).mode & 0o777).toBe(0o600)
})`

const RUNNERS = {
  jest: () => [
    ...own('jest/bin/jest.js'),
    write(
      'a.test.js',
      `jest.mock('node:fs', () => ({ ...require('memfs').fs }))\nrequire('private-fs/testing')\nconst memfs = require('memfs'), pfs = require('private-fs')${MOCKED}`,
    ),
  ],
  vitest() {
    write('vitest.config.mjs', "export default { test: { server: { deps: { inline: ['private-fs'] } } } }")
    const head = `import * as memfs from 'memfs'; import * as pfs from 'private-fs'; import { expect, test, vi } from 'vitest'
      vi.mock('node:fs', async () => ({ default: (await import('memfs')).fs }))`
    return [tool('vitest'), 'run', write('a.test.mjs', head + MOCKED)]
  },
}

for (const [name, command] of Object.entries(RUNNERS)) {
  test(`with node:fs mocked under ${name}, nothing reaches the real disk`, async () => {
    const { cwd, env } = project('memfs', 'vitest')
    const token = file('real/auth.json', 0o644, { text: 'real' })
    const before = listing(at('real'))
    const { status, stdout, stderr } = await exec(command(), { cwd, env: { ...env, REAL_HOME: at('real') } })
    expect({ token: textOf(token), listing: listing(at('real')) }).toEqual({ token: 'real', listing: before })
    expect(status, stdout + stderr).toBe(0)
  })
}

test('the matchers are typed under vitest 3.1', async () => {
  const options = project('vitest')
  link('app/node_modules/@types/node', path.resolve('node_modules/@types/node'))
  const text = `import 'private-fs/testing'
    import { expect } from 'vitest'
    expect('').not.toBePrivate()
    // @ts-expect-error: a mode is required
    expect('').toHaveMode()`
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2022']
  expect(await exec([...own('typescript/bin/tsc'), ...flags, write('typed.mts', text)], options)).toMatchObject({
    status: 0,
    stdout: '',
  })
})

test('the SQLite recipe works with better-sqlite3', async () => {
  const text = `import fs from 'node:fs'
    import Database from 'better-sqlite3'
    import { openHome } from 'private-fs'
    import { backupSqlite } from './backup.mjs'
    const home = await openHome({ app: 'acme' })
    const db = new Database(await home.sqlite('chat.db'))
    db.exec("PRAGMA journal_mode = WAL; CREATE TABLE chat (text); INSERT INTO chat VALUES ('hello')")
    const modes = ['', '-wal', '-shm'].map((suffix) => (fs.statSync(home.path('chat.db' + suffix)).mode & 0o777).toString(8))
    await home.writeFile('plain.db', 'x'.repeat(1024))
    const { path } = await home.exportArchive({ backupSqlite })
    const other = await openHome({ app: 'other' })
    await other.importArchive(path)
    const row = new Database(await other.sqlite('chat.db')).prepare('SELECT text FROM chat').get()
    console.log(...modes, row.text, (await other.readFile('plain.db')).length)`
  const options = project('better-sqlite3')
  const recipe = textOf('docs/examples/backup-sqlite.ts')
  write('backup.mjs', recipe.replace("'libsql'", "'better-sqlite3'").replaceAll(': string', ''))
  expect(await must([nodePath(), write('recipe.mjs', text)], options)).toBe('600 600 600 hello 1024\n')
})
