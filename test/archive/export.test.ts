import fs from 'node:fs'
import path from 'node:path'
import * as tar from 'tar'
import { expect } from 'vitest'
import { members, pack, reasons } from '../rigs/archive.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, failure, file, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('the output can be named, which replaces the file and leaves its directory', async () => {
  file('src/a')
  file('src/out.tgz')
  const result = await pack({ output: at('src/out.tgz') })
  expect([modeOf(at('src')), modeOf(result.path), Object.keys(members(result.path))]).toEqual([
    0o755,
    0o600,
    ['src/', 'src/a'],
  ])
})

test('an export knows a database by its header, and goes on if it vanishes', async () => {
  file('src/state', 0o600, { text: 'SQLite format 3\0'.padEnd(512) })
  expect(await failure(pack)).toMatchObject({ code: 'ERR_NEEDS_BACKUP' })
  const backupSqlite = (source, target) => fs.copyFileSync(fs.rmSync(source) ?? source, target)
  expect(reasons(await pack({ backupSqlite }))).toEqual({ state: 'vanished' })
})

test('an export takes a database only through backupSqlite', async () => {
  for (const name of ['a.db', 'a.db-journal', 'state', 'state-wal']) file(`src/${name}`)
  file('src/b.SQLITE3', 0o600, { text: 'x'.repeat(512) })
  expect(await failure(pack)).toMatchObject({
    code: 'ERR_NEEDS_BACKUP',
    message: expect.stringMatching('VACUUM INTO'),
  })
  expect(await failure(() => pack({ backupSqlite() {} }))).toMatchObject({ code: 'ERR_NO_OUTPUT' })
  expect(await failure(() => pack({ backupSqlite: () => Promise.reject(new Error('locked')) }))).toMatchObject({
    message: expect.stringMatching('a.db: locked'),
  })
  expect(namesIn(at('out'))).toEqual([])
  const result = await pack({
    backupSqlite(source, target) {
      expect(path.dirname(target)).toBePrivateTree()
      fs.writeFileSync(target, path.basename(source))
    },
  })
  await tar.extract({ file: result.path, cwd: at() })
  expect(['a.db', 'b.SQLITE3', 'state'].map((name) => textOf(at('src', name)))).toEqual(['a.db', 'b.SQLITE3', 'state'])
  expect([reasons(result), namesIn(at('out'))]).toEqual([
    { 'a.db-journal': 'sidecar', 'state-wal': 'sidecar' },
    ['a.tar.gz'],
  ])
})

test('an export reports progress, and a signal stops it with nothing left', async () => {
  fs.truncateSync(file('src/big'), 2 ** 32)
  const stop = new AbortController()
  const onProgress = ({ bytes }) => bytes > 0 && stop.abort()
  expect(await failure(() => pack({ onProgress, signal: stop.signal }))).toMatchObject({ name: 'AbortError' })
  expect(namesIn(at('out'))).toEqual([])
})

test('an export takes flat memory', async () => {
  fs.truncateSync(file('src/big'), 2 ** 29)
  const grown = await runAs(
    ROOT,
    async ({ pfs }, source, output) => {
      const before = process.resourceUsage().maxRSS
      await pfs.exportArchive(source, { output })
      return (process.resourceUsage().maxRSS - before) / 1024
    },
    at('src'),
    at('out.tgz'),
  )
  expect(grown).toBeLessThan(200)
})
