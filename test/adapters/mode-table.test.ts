import fs from 'node:fs'
import Database from 'libsql'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { at, dir, file, finishFile, modeOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { cells, rows } from '../rigs/table.ts'

const test = needs()

async function useEach(options) {
  const home = await pfs.openHome({ app: 'acme', dir: at('h'), onFinding() {}, ...options })
  const profile = await home.browserProfile()
  await finishFile(await profile.openLog())
  const cache = await home.mediaCache('images')
  const entries = [
    await cache.write('x'),
    await cache.reserve(),
    await cache.produce((path) => fs.writeFileSync(path, 'x')),
  ]
  const db = new Database(await home.sqlite('chat.db'))
  db.exec('PRAGMA journal_mode = WAL; CREATE TABLE t (x)')
  const modes = {
    dirs: [profile.dir, cache.dir].map(modeOf),
    log: modeOf(`${profile.dir}/launch-stderr.log`),
    entries: entries.map(({ path }) => modeOf(path)),
    db: ['', '-wal', '-shm'].map((suffix) => modeOf(at(`h/chat.db${suffix}`))),
  }
  db.close()
  return modes
}

const expected = (dirMode, log, entry, db) => ({
  dirs: [dirMode, dirMode],
  log,
  entries: Array(3).fill(entry),
  db: Array(3).fill(db),
})

for (const [title, row, umask] of cells) {
  test(`${title}: new`, async () => {
    expect(await withUmask(umask, () => useEach(row.options))).toEqual(
      expected(row.newDir, row.newFile, row.newFile, row.newDb),
    )
  })
}

for (const [name, row] of Object.entries(rows(0))) {
  test(`${name}: new, with chmod a no-op`, async () => {
    const modes = await withUmask(0, () => withoutChmod(() => useEach(row.options)))
    expect(modes).toEqual(expected(row.newDir, row.newFile, row.newFile, row.newDb))
  })

  test(`${name}: left open by an older version`, async () => {
    dir('h/cache/images')
    file('h/chrome-debug/launch-stderr.log')
    file('h/chat.db', 0o644, { text: '' })
    expect(await withUmask(0, () => useEach(row.options))).toEqual(
      expected(row.oldDir, row.oldFile, row.newFile, row.oldFile),
    )
  })
}

needs('root')("every adapter refuses another account's directory in a world-writable one", async () => {
  dir('public', 0o1777)
  const planted = dir('public/planted', 0o777, 1001)
  const policy = pfs.resolvePolicy({ container: true })
  for (const call of [
    pfs.openBrowserProfile,
    pfs.openMediaCache,
    pfs.prepareSqlite,
    (dir) => pfs.createShellSnapshot({ dir }),
  ]) {
    await expect(call(`${planted}/x`, { policy })).rejects.toMatchObject({
      code: 'ERR_UNSAFE_ANCESTOR',
      message: expect.stringMatching('Remove it'),
    })
  }
  expect(fs.readdirSync(planted)).toEqual([])
})
