import fs from 'node:fs'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, BOB, readableBy, runAs, TEAM, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, link, listing, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('root')
const forAlice = { policy: pfs.resolvePolicy({ owner: { uid: 1000, gid: 1000 } }), followSymlinks: true }
const managed = pfs.resolvePolicy({ managed: true })
const code = async (call) => (await failure(call)).code

test("a second account can't read what we wrote, even by guessing names under HOME_MODE=0701", async () => {
  await runAs(
    { ...ALICE, umask: 0, env: { ACME_HOME_MODE: '0701' } },
    async ({ pfs, fs }, dir) => {
      const home = await pfs.openHome({ app: 'acme', dir, dirs: ['logs'] })
      await home.writeFile('auth.json', 'token')
      fs.closeSync(home.openFileSync('logs/app.log', 'a'))
      fs.writeFileSync(home.path('bare'), 'leak')
    },
    `${dir('alice', 0o755, 1000)}/home`,
  )
  const paths = ['', 'logs', 'auth.json', 'logs/app.log', 'bare'].map((name) => at('alice/home', name))
  expect(await readableBy(BOB, ...paths)).toEqual([at('alice/home/bare')])
})

test('ERR_FOREIGN_OWNER, for root too', async () => {
  const path = file('f', 0o666, BOB)
  const theirs = dir('d', 0o777, 1001)
  const before = listing(at())
  for (const call of [
    () => pfs.openPrivateFile(path, 'w'),
    () => pfs.writePrivateFile(path, 'x', { policy: pfs.resolvePolicy({ skipChmod: true }) }),
    () => pfs.readPrivateFile(path),
    () => pfs.reconcileFile(path),
    () => pfs.createPrivateDir(theirs),
  ]) {
    expect(await failure(call)).toMatchObject({
      code: 'ERR_FOREIGN_OWNER',
      message: expect.stringMatching('uid 1001.*chown 0'),
    })
  }
  const asAlice = await tryAs(
    ALICE,
    ({ pfs }, path) => pfs.readPrivateFile(path, { policy: pfs.resolvePolicy({ app: 'acme' }) }),
    path,
  )
  expect(asAlice.message).toMatch('ACME_MANAGED=1')
  expect([listing(at()), textOf(path)]).toEqual([before, 'old'])
})

test('a file that is swapped after the first look is judged on its descriptor', async () => {
  const swaps = [
    ['w', 'ERR_FOREIGN_OWNER', () => file('other', 0o600, BOB)],
    ['r', 'ERR_FOREIGN_OWNER', () => file('other', 0o600, BOB)],
    ['w', 'ERR_SYMLINK', () => link('other', file('victim'))],
  ]
  for (const [flags, expected, make] of swaps) {
    const path = file(`f${flags}${expected}`, 0o600)
    const { open } = fs.promises
    fs.promises.open = (...args) => {
      fs.promises.open = open
      fs.renameSync(make(), path)
      return open(...args)
    }
    expect(await code(() => pfs.openPrivateFile(path, flags))).toBe(expected)
    expect(textOf(path)).toBe('old')
  }
})

test('a share tolerates another owner, but not in a sticky directory, and not for a secret written in place', async () => {
  const path = file('shared/f', 0o660, BOB)
  expect(await pfs.reconcileFile(path, { policy: managed })).toMatchObject({
    action: 'skipped',
    reason: 'foreign-owner',
  })
  expect(await code(() => pfs.openPrivateFile(path, 'a', { policy: managed, secret: true }))).toBe('ERR_FOREIGN_OWNER')
  await pfs.writePrivateFile(path, 'new', { policy: managed, secret: true })
  expect(path).toHaveMode(0o600)
  dir('shared', 0o1777)
  expect(await code(() => pfs.writePrivateFile(path, 'x', { policy: managed }))).toBe('ERR_FOREIGN_OWNER')
})

test("root's entries are trusted: readable as they are, and an error if they are open and can't be narrowed", async () => {
  const results = await runAs(
    ALICE,
    async ({ pfs, attempt }, mount, open) => [
      await pfs.readPrivateFile(mount, { encoding: 'utf8', secret: true }),
      (await attempt(() => pfs.openPrivateFile(open, 'w'))).code,
      (await pfs.reconcileFile(open, { policy: pfs.resolvePolicy({ container: true }) })).action,
      (await pfs.createPrivateDir(`${open}.d`, { policy: pfs.resolvePolicy({ container: true }) })).reason,
    ],
    file('mount', 0o444),
    file('open', 0o666),
    dir('open.d', 0o777),
  )
  expect([...results, textOf(at('open'))]).toEqual(['old', 'ERR_CANNOT_PROTECT', 'skipped', 'chmod-failed', 'old'])
})

test('a file with no permissions at all is reconciled by its owner', async () => {
  await runAs(ALICE, ({ pfs }, path) => pfs.reconcileFile(path), file('f', 0o044, ALICE))
  expect(at('f')).toHaveMode(0)
})

test("another account's link is followed only to what that account owns, wherever it stands", async () => {
  file('victim/f')
  const before = listing(at('victim'))
  link('toDir', at('victim'), 1001)
  const follow = { followSymlinks: true }
  for (const call of [
    () => pfs.writePrivateFile(at('toDir/f'), 'x'),
    () => pfs.createPrivateDir(at('toDir/a/b')),
    () => pfs.readPrivateFile(at('toDir/f')),
    () => pfs.writeSharedFile(at('toDir/f'), 'x'),
    () => pfs.reconcileTree(at('toDir')),
    () => pfs.reconcileFile(link('toFile', at('victim/f'), 1001), follow),
    () => pfs.writePrivateFile(link('dangling', at('victim/new'), 1001), 'x', follow),
    () => pfs.reconcileDir(link('ours', 'toDir'), follow),
  ]) {
    expect(await failure(call)).toMatchObject({ code: 'ERR_SYMLINK', message: expect.stringMatching('uid 1001') })
  }
  expect([listing(at('victim')), textOf(at('victim/f'))]).toEqual([before, 'old'])
  await pfs.writePrivateFile(`${link('own', dir('bobs', 0o755, 1001), 1001)}/f`, 'x')
  expect(await readableBy(BOB, at('bobs/f'))).toEqual([])
})

test('owner gets what is created and what root left behind', async () => {
  await pfs.writePrivateFile(at('a/b/f'), 'x', forAlice)
  await finishFile(await pfs.openPrivateFile(at('a/log'), 'a', forAlice))
  expect(await pfs.reconcileFile(file('left', 0o600), forAlice)).toMatchObject({ action: 'changed' })
  expect(['a', 'a/b', 'a/b/f', 'a/log', 'left'].map((name) => ownerOf(at(name)))).toEqual(Array(5).fill('1000:1000'))
  await pfs.reconcileFile(file('managed'), { policy: pfs.resolvePolicy({ managed: true, owner: ALICE }) })
  fs.linkSync(file('roots', 0o600), at('alias'))
  expect(await code(() => pfs.reconcileFile(at('alias'), forAlice))).toBe('ERR_HARD_LINK')
  expect([at('managed'), at('roots'), at()].map(ownerOf)).toEqual(Array(3).fill('0:0'))
})

test('an owner that the process may not give is no error', async () => {
  const write = ({ pfs }, path) =>
    pfs.writePrivateFile(path, 'x', { policy: pfs.resolvePolicy({ owner: { uid: 5, gid: 5 } }) })
  await runAs(ALICE, write, `${dir('d', 0o700, 1000)}/f`)
  await runAs({ prefix: ['unshare', '--map-root-user'] }, write, at('unmapped'))
  expect([at('d/f'), at('unmapped')].map(ownerOf)).toEqual(['1000:1000', '0:0'])
})

test('behind a link, root acting for an account does only what that account could', async () => {
  const toRoots = link('toRoots', file('system/key', 0o600))
  const toOwn = link('toOwn', file('system/own', 0o644, ALICE), 1000)
  file('system/closed/own', 0o600, ALICE)
  dir('system/closed', 0o700)
  file('system/sticky/roots', 0o600)
  dir('system/sticky', 0o1777)
  const before = listing(at('system'))
  for (const call of [
    () => pfs.readPrivateFile(toRoots, forAlice),
    () => pfs.reconcileFile(toRoots, forAlice),
    () => pfs.openPrivateFile(toRoots, 'w', forAlice),
    () => pfs.writePrivateFile(toOwn, 'x', forAlice),
    () => pfs.writePrivateFile(link('toNew', 'system/new'), 'x', forAlice),
    () => pfs.createPrivateDir(link('toDeep', 'system/a/b'), forAlice),
    () => pfs.readPrivateFile(link('toClosed', 'system/closed/own'), forAlice),
    () => pfs.writePrivateFile(link('toSticky', 'system/sticky/roots'), 'x', forAlice),
  ]) {
    expect(await code(call)).toBe('ERR_SYMLINK')
  }
  expect(listing(at('system'))).toEqual(before)
  expect(await pfs.reconcileFile(toOwn, forAlice)).toMatchObject({ mode: 0o600 })
  expect(await pfs.readPrivateFile(link('toPublic', file('system/public')), forAlice)).toHaveLength(3)
})

for (const name of ['writePrivateFile', 'writeSharedFile']) {
  const write = ({ pfs }, name, path) =>
    pfs[name](path, 'new', name === 'writeSharedFile' ? {} : { policy: pfs.resolvePolicy({ managed: true }) })

  test(`${name} keeps the group and, if it may, the owner of a shared file`, async () => {
    dir('d', 0o777)
    const path = file('d/f', 0o660, { uid: 1001, gid: TEAM })
    await write({ pfs }, name, path)
    expect(ownerOf(path)).toBe(`1001:${TEAM}`)
    await runAs({ ...ALICE, groups: [TEAM], umask: 0o077 }, write, name, path)
    expect(ownerOf(path)).toBe(`1000:${TEAM}`)
    expect(path).toHaveMode(0o660)
  })

  test(`${name} won't hand a group's bits to another group`, async () => {
    dir('d', 0o755, 1000)
    const path = file('d/f', 0o640, { uid: 1000, gid: TEAM })
    expect(await tryAs(ALICE, write, name, path)).toMatchObject({
      code: 'ERR_CANNOT_PROTECT',
      message: expect.stringMatching('group 2000'),
    })
    expect([textOf(path), namesIn(at('d'))]).toEqual(['old', ['f']])
    fs.chmodSync(path, 0o644)
    await runAs(ALICE, write, name, path)
    expect(path).toHaveMode(0o644)
  })
}
