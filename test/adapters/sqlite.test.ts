import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import Database from 'libsql'
import { describe, expect } from 'vitest'
import { openHome, prepareSqlite, resolvePolicy } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { at, dir, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const builtin = process.getBuiltinModule('node:sqlite')
const sqlite3 = (...args) => execFileSync('sqlite3', args, { encoding: 'utf8' })
const modes = (db, suffixes = ['', '-wal', '-shm']) => suffixes.map((suffix) => modeOf(db + suffix))

const inProcess = (Driver) => (path, sql, sidecars) => {
  const db = new Driver(path)
  db.exec(sql)
  const seen = modes(path, sidecars)
  db.close()
  return seen
}

/** Each runs `sql`, and gives the modes of the sidecars while the connection is still open. */
const WRITERS = [
  ['libsql', test, inProcess(Database)],
  [
    'the sqlite3 command',
    needs('sqlite3', 'linux'),
    (path, sql, sidecars) =>
      sqlite3(path, sql, `.shell stat -c mode=%a ${sidecars.map((each) => path + each).join(' ')}`)
        .match(/(?<=mode=)\d+/g)
        .map((mode) => Number.parseInt(mode, 8)),
  ],
  ...(builtin ? [['node:sqlite', test, inProcess(builtin.DatabaseSync)]] : []),
]

describe.each(WRITERS)('%s as the first writer', (_, test, write) => {
  for (const [options, umask, mode] of [
    [{}, 0, 0o600],
    [{ managed: true }, 0o007, 0o660],
    [{ container: true }, 0o022, 0o644],
  ]) {
    test(`sidecars follow the database under ${JSON.stringify(options)}`, () =>
      withUmask(umask, async () => {
        const prepare = (name) => prepareSqlite(at(name), { policy: resolvePolicy(options) })
        expect(
          write(await prepare('wal.db'), 'PRAGMA journal_mode = WAL; CREATE TABLE t (x)', ['', '-wal', '-shm']),
        ).toEqual([mode, mode, mode])
        expect(write(await prepare('rollback.db'), 'BEGIN; CREATE TABLE t (x)', ['', '-journal'])).toEqual([mode, mode])
      }))
  }
})

test('0644 is healed, 0640 stays unless it is declared, and sidecars are narrowed to match', async () => {
  for (const [before, after] of [
    [0o644, 0o600],
    [0o640, 0o640],
    [0o600, 0o600],
  ]) {
    const db = file(`${before}/chat.db`, before)
    for (const suffix of ['-wal', '-shm', '-journal']) file(`${before}/chat.db${suffix}`, 0o666)
    await prepareSqlite(db)
    expect(modes(db, ['', '-wal', '-shm', '-journal'])).toEqual(Array(4).fill(after))
  }
  const home = await openHome({ app: 'acme', dir: at(`${0o640}`), files: ['chat.db'] })
  expect(modes(home.sqliteSync('chat.db'))).toEqual([0o600, 0o600, 0o600])
})

test('sidecars are looked for beside the target of a link, and may not be links', async () => {
  file('disk/real.db-wal')
  await prepareSqlite(link('chat.db', file('disk/real.db')), { followSymlinks: true })
  expect(modes(at('disk/real.db'), ['', '-wal'])).toEqual([0o600, 0o600])
  expect(await failure(() => prepareSqlite(at('chat.db')))).toMatchObject({ code: 'ERR_SYMLINK' })
  link('other.db-wal', file('victim'))
  expect(await failure(() => prepareSqlite(at('other.db')))).toMatchObject({
    code: 'ERR_SYMLINK',
    path: at('other.db-wal'),
  })
})

test('a world-writable parent is refused unless a carve-out is declared', async () => {
  const db = `${dir('open', 0o1777)}/chat.db`
  expect(await failure(() => prepareSqlite(db))).toMatchObject({
    code: 'ERR_UNSAFE_ANCESTOR',
    message: expect.stringMatching('-wal'),
  })
  expect(namesIn(at('open'))).toEqual([])
  expect(await prepareSqlite(db, { policy: resolvePolicy({ container: true }) })).toBe(db)
})

test(':memory: passes through, and a URI is refused', async () => {
  expect(await prepareSqlite(':memory:')).toBe(':memory:')
  expect(await failure(() => prepareSqlite('file:chat.db'))).toMatchObject({ code: 'ERR_INVALID_PATH' })
})

needs('linux', 'sqlite3')('a live connection keeps its locks and its commits', async () => {
  const path = `${dir('h')}/chat.db`
  const db = new Database(path)
  db.exec('PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)')
  const inodes = ['', '-shm'].map((suffix) => `:${fs.statSync(path + suffix).ino} `)
  const locks = () => inodes.map((inode) => textOf('/proc/locks').includes(inode))
  const reopen = () => ['', '-wal', '-shm'].map((suffix) => fs.chmodSync(path + suffix, 0o644))

  const home = await openHome({ app: 'acme', dir: at('h'), files: ['chat.db'] })
  reopen()
  await home.sqlite('chat.db')
  reopen()
  await home.reconcile()
  const exported = await home.exportArchive({ backupSqlite: (_, target) => db.prepare('VACUUM INTO ?').run(target) })
  expect([locks(), modes(path)]).toEqual([
    [true, true],
    [0o600, 0o600, 0o600],
  ])

  sqlite3(path, 'INSERT INTO t VALUES (2)')
  db.exec('INSERT INTO t VALUES (3)')
  expect(sqlite3(path, 'SELECT group_concat(x) FROM t')).toBe('1,2,3\n')
  execFileSync('tar', ['-xf', exported.path, '-C', at()])
  expect([namesIn(at('acme')), sqlite3(at('acme/chat.db'), 'SELECT group_concat(x) FROM t')]).toEqual([
    ['chat.db'],
    '1\n',
  ])

  // The rig can fail: a plain read does drop them.
  fs.readFileSync(path)
  expect(locks()[0]).toBe(false)
  db.close()
})
