import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import Database from 'libsql'
import { expect } from 'vitest'
import { importArchive } from '../../src/index.ts'
import { backupSqlite, database, members, pack, reasons } from '../rigs/archive.ts'
import { ROOT } from '../rigs/child.ts'
import { at, failure, file, textOf } from '../rigs/files.ts'
import { staying } from '../rigs/holder.ts'
import { withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('sqlite3', 'linux')
const isLocked = (path) => textOf('/proc/locks').includes(`:${fs.statSync(path).ino} `)

test('a database under any name is whole in every export, beside a writer in another process', async () => {
  const path = database(at('src/state'), 'CREATE TABLE t (x); INSERT INTO t VALUES (0), (0)')
  const write = ({ require }, path) => {
    const db = new (require('libsql'))(path)
    db.exec('PRAGMA busy_timeout = 30000; PRAGMA synchronous = OFF')
    setInterval(
      () => db.exec('BEGIN; UPDATE t SET x = x + 1 WHERE rowid = 1; UPDATE t SET x = x - 1 WHERE rowid = 2; COMMIT'),
      1,
    )
  }
  await staying(ROOT, write, path)
  const sources = new Set()
  for (let i = 0; i < 40; i++) {
    const result = await pack({
      fsync: false,
      backupSqlite: (source, target) => sources.add(source) && backupSqlite(source, target),
    })
    await importArchive(result.path, at(`${i}`), { fsync: false })
    expect(
      execFileSync('sqlite3', [at(`${i}/state`), 'PRAGMA integrity_check; SELECT sum(x) FROM t'], { encoding: 'utf8' }),
    ).toBe('ok\n0\n')
  }
  expect([...sources]).toEqual([path])
})

test("finding a database out keeps this process's locks on it, and on an empty one", async () => {
  const paths = [database(at('src/state')), file('src/lock.db', 0o600, { text: '' })]
  const connections = paths.map((path) => new Database(path))
  for (const db of connections) db.exec('BEGIN EXCLUSIVE')
  expect(await failure(pack)).toMatchObject({ code: 'ERR_NEEDS_BACKUP', path: paths[0] })
  expect(Object.keys(members((await pack({ exclude: ['state'] })).path))).toEqual(['src/', 'src/lock.db'])
  expect(paths.map(isLocked)).toEqual([true, true])
  for (const db of connections) db.close()
})

needs('sqlite3', 'mounts')('it keeps them without /proc too', async () => {
  const path = database(at('src/state'))
  async function hold({ pfs, require, attempt }, path, output) {
    globalThis.db = new (require('libsql'))(path)
    globalThis.db.exec('BEGIN EXCLUSIVE')
    return (await attempt(() => pfs.exportArchive(`${path}/..`.replace('/state/..', ''), { output }))).code
  }
  const { value } = await staying(await withoutProc(), hold, path, at('out.tgz'))
  expect({ code: value, locked: isLocked(path) }).toEqual({ code: 'ERR_NEEDS_BACKUP', locked: true })
})

test("a file with only a database's name is plain, unless it may be an encrypted one", async () => {
  file('src/Thumbs.db', 0o600, { text: randomBytes(1024) })
  file('src/notes.db')
  file('src/page', 0o600, { text: randomBytes(4096) })
  expect((await pack()).entries).toBe(4)
  const path = file('src/vault.db', 0o600, { text: randomBytes(4096) })
  expect(await failure(pack)).toMatchObject({ code: 'ERR_NEEDS_BACKUP', path })
  for (const driver of [
    backupSqlite,
    (source, target) => execFileSync('sqlite3', [source, `VACUUM INTO '${target}'`], { stdio: 'pipe' }),
  ]) {
    const result = await pack({ backupSqlite: driver })
    expect({ skipped: reasons(result), bytes: result.bytes }).toEqual({ skipped: {}, bytes: 1024 + 3 + 4096 + 4096 })
  }
  const busy = Object.assign(new Error('database is locked'), { code: 'SQLITE_BUSY' })
  const error = await failure(() => pack({ backupSqlite: () => Promise.reject(busy) }))
  expect(error).toMatchObject({ code: 'SQLITE_BUSY', cause: busy, path, message: expect.stringContaining(path) })
})
