import fs from 'node:fs'
import Database from 'libsql'
import { expect } from 'vitest'
import { copyPrivate, importArchive, openHome } from '../../src/index.ts'
import { backupSqlite, database, pack, tarOf } from '../rigs/archive.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { staying } from '../rigs/holder.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

needs()("a home's secrets and shares decide the modes, and the home keeps its own", async () => {
  for (const name of ['www/public/index.html', 'keys/k', 'notes']) file(`src/${name}`)
  const { path } = await pack()
  const names = ['', 'www', 'www/public', 'www/public/index.html', 'keys', 'keys/k', 'notes']
  for (const [name, options, modes] of [
    ['mode', { homeMode: '0701' }, [0o701, 0o701, 0o755, 0o644, 0o700, 0o600, 0o600]],
    ['managed', { managed: true }, [0o755, 0o755, 0o755, 0o644, 0o700, 0o600, 0o644]],
  ]) {
    const home = await openHome({
      app: 'acme',
      dir: at(name),
      secrets: ['keys'],
      shared: ['www/public'],
      onFinding() {},
      ...options,
    })
    await home.importArchive(path)
    await home.copyIn(at('src'), '.', { overwrite: true })
    expect(names.map((each) => modeOf(at(name, each)))).toEqual(modes)
  }
})

needs('mounts')(
  'declared links and mounts in the target are written through, also to another file system',
  async () => {
    for (const name of ['logs/a/f', 'config.json', 'volume/b/f', 'single']) file(`src/${name}`, 0o755, { text: 'new' })
    link('src/volume/l', 'b/f')
    const { path } = await pack()
    const space = await mounts(
      'mount -t tmpfs -o mode=700 none "$1"; mount -t tmpfs none "$2"; mount --bind "$3" "$4"',
      dir('h/volume'),
      dir('disk'),
      file('source', 0o600),
      file('h/single'),
    )
    link('h/logs', at('disk/logs'))
    link('h/config.json', file('dotfiles/config.json'))
    const restore = async ({ pfs }, dir, path) =>
      (await pfs.openHome({ app: 'acme', dir, dirs: ['logs'], files: ['config.json'] })).importArchive(path, {
        overwrite: true,
      })
    await runAs(space, restore, at('h'), path)
    const files = ['disk/logs/a/f', 'dotfiles/config.json', 'h/volume/l', 'source'].map((name) => space.view(at(name)))
    expect({ texts: files.map(textOf), mode: modeOf(files[0]), names: namesIn(at('h')) }).toEqual({
      texts: Array(4).fill('new'),
      mode: 0o700,
      names: ['config.json', 'logs', 'single', 'volume'],
    })
  },
)

needs('sqlite3', 'linux')(
  "an old database's sidecars count as that database, and one that is open is never replaced",
  async () => {
    database(at('src/state'), "CREATE TABLE t (x); INSERT INTO t VALUES ('incoming')")
    const { path } = await pack({ backupSqlite })
    const overwrite = () => importArchive(path, at('t'), { overwrite: true })
    file('t/state-wal')
    expect(await failure(() => importArchive(path, at('t')))).toMatchObject({ code: 'EEXIST', path: at('t/state-wal') })
    await overwrite()
    expect(namesIn(at('t'))).toEqual(['state'])

    const connect = ({ require }, path) => {
      globalThis.db = new (require('libsql'))(path)
      globalThis.db.exec('SELECT * FROM t')
    }
    const other = await staying(ROOT, connect, at('t/state'))
    expect(await failure(overwrite)).toMatchObject({ code: 'ERR_LOCKED', path: at('t/state') })
    for (const entry of [['x/state-wal'], ['x/state', { type: 'SymbolicLink', linkpath: 'other' }]]) {
      const archive = file('other.tar', 0o600, { text: tarOf(entry) })
      expect(await failure(() => importArchive(archive, at('t'), { overwrite: true }))).toMatchObject({
        code: 'ERR_LOCKED',
      })
    }
    await other.kill()
    dir('t/state-journal')
    await overwrite()
    const db = new Database(at('t/state'))
    db.exec('BEGIN EXCLUSIVE')
    expect(await failure(overwrite)).toMatchObject({ code: 'ERR_LOCKED', message: expect.stringMatching('this one') })
    expect(textOf('/proc/locks')).toMatch(`:${fs.statSync(at('t/state')).ino} `)
    db.close()
  },
)

needs()("two homes' lists of secrets are joined", async () => {
  const homes = await Promise.all(['a', 'b'].map((name) => openHome({ app: 'acme', dir: at(name) })))
  for (const [i, home] of homes.entries()) await home.writeFile(`token${i}`, 'x', { secret: true })
  await copyPrivate(at('a'), at('b'))
  expect({ entries: (await homes[1].exportArchive()).entries, text: textOf(at('b/token0')) }).toEqual({
    entries: 1,
    text: 'x',
  })
})
