import fs from 'node:fs'
import Database from 'libsql'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { assertPrivateTree, withoutChmod, withUmask } from '../../src/testing/index.ts'
import { at, dir, file, finishFile, forms, modeOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { cells, rows } from '../rigs/table.ts'

const test = needs()

async function createEach(api, options) {
  await api.createPrivateDir(at('parent/dir'), options)
  await finishFile(await api.openPrivateFile(at('a/opened'), 'a', options))
  await api.writePrivateFile(at('b/written'), 'x', options)
  await api.prepareSqlite(at('c/db'), options)
  return ['parent', 'a', 'b', 'c', 'parent/dir', 'a/opened', 'b/written', 'c/db'].map((name) => modeOf(at(name)))
}

describe.each(forms(pfs))('%s form', (_, api) => {
  for (const [title, row, umask] of cells) {
    const policy = pfs.resolvePolicy(row.options)
    const parents = Array(4).fill(row.newDir)

    test(`${title}: new entries`, async () => {
      expect(await withUmask(umask, () => createEach(api, { policy }))).toEqual([
        ...parents,
        row.newDir,
        row.newFile,
        row.newFile,
        row.newDb,
      ])
    })

    test(`${title}: new secrets`, async () => {
      expect(await withUmask(umask, () => createEach(api, { policy, secret: true }))).toEqual([
        ...parents,
        0o700,
        0o600,
        0o600,
        0o600,
      ])
    })

    test(`${title}: existing entries`, async () => {
      const dirs = [dir('d1'), dir('d2')]
      const files = ['f1', 'f2', 'f3', 'f4'].map((name) => file(name))
      await withUmask(umask, async () => {
        await api.createPrivateDir(dirs[0], { policy })
        await api.reconcileDir(dirs[1], { policy })
        await api.reconcileFile(files[0], { policy })
        await finishFile(await api.openPrivateFile(files[1], 'w', { policy }))
        await api.writePrivateFile(files[2], 'x', { policy })
        await api.prepareSqlite(files[3], { policy })
      })
      expect([...dirs, ...files].map(modeOf)).toEqual([row.oldDir, row.oldDir, ...Array(4).fill(row.oldFile)])
      expect(at()).toHaveMode(0o755)
    })

    test(`${title}: existing secrets`, async () => {
      const [reconciled, replaced] = [file('f1', 0o664), file('f2', 0o664)]
      await withUmask(umask, async () => {
        await api.reconcileFile(reconciled, { policy, secret: true })
        await api.writePrivateFile(replaced, 'x', { policy, secret: true })
      })
      expect(reconciled).toHaveMode(policy.skipChmod ? 0o664 : policy.managed ? 0o660 : 0o600)
      expect(replaced).toHaveMode(policy.managed ? 0o660 : 0o600)
    })
  }

  for (const [name, row] of Object.entries(rows(0))) {
    test(`${name}: the mode comes from creation, with every chmod a no-op`, async () => {
      const modes = await withUmask(0, () =>
        withoutChmod(() => createEach(api, { policy: pfs.resolvePolicy(row.options) })),
      )
      expect(modes).toEqual([...Array(5).fill(row.newDir), row.newFile, row.newFile, row.newDb])
    })
  }

  test('a umask that takes owner bits has no say', async () => {
    expect(await withUmask(0o277, () => createEach(api, {}))).toEqual([...Array(5).fill(0o700), 0o600, 0o600, 0o600])
  })
})

test('in the same rig, a bare mkdir and writeFile leak', () => {
  withUmask(0, () =>
    withoutChmod(() => {
      fs.mkdirSync(at('bare'))
      fs.writeFileSync(at('bare/token'), 'x')
      fs.chmodSync(at('bare/token'), 0o600)
    }),
  )
  expect(() => assertPrivateTree(at('bare'))).toThrow(/token has mode 0666/)
})

needs('linux')('an inherited setgid bit stays, and a home mode can ask for one', async () => {
  dir('shared', 0o2775)
  await withUmask(0o077, () =>
    pfs.createPrivateDir(at('shared/a'), { policy: pfs.resolvePolicy({ homeMode: '0701' }) }),
  )
  await pfs.createPrivateDir(at('b'), { policy: pfs.resolvePolicy({ homeMode: '2770' }) })
  await pfs.reconcileDir(at('shared'))
  expect(['shared/a', 'b', 'shared'].map((name) => modeOf(at(name)))).toEqual([0o2701, 0o2770, 0o2700])
})

describe('the adapters', () => {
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
})
