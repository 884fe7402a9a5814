import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, BOB, readableBy, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, link, listing, ownerOf, textOf } from '../rigs/files.ts'
import { inThrowawayRoot } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const forAlice = { policy: pfs.resolvePolicy({ owner: { uid: 1000, gid: 1000 } }), followSymlinks: true }
const managed = pfs.resolvePolicy({ managed: true })
const code = async (call) => (await failure(call)).code

describe('between accounts', () => {
  const test = needs('root')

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
    expect(await code(() => pfs.openPrivateFile(path, 'a', { policy: managed, secret: true }))).toBe(
      'ERR_FOREIGN_OWNER',
    )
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
})

// These calls would wreck a machine if the guard failed, so they run only in a throwaway root.
describe('the refuse-root guard', () => {
  const test = needs('mounts')

  test('no call changes the mode or owner of a system path, under any policy', async () => {
    const { before, after, codes } = await inThrowawayRoot(async ({ pfs, fs, attempt }) => {
      fs.symlinkSync('/', '/tmp/to-root')
      const dirs = [
        '/',
        '/etc',
        '/etc/',
        '/tmp/to-root',
        '/bin',
        '/usr',
        '/usr/local/bin',
        '/var/lib',
        '/tmp',
        '/home',
        '/var/lib/../..',
      ]
      const watched = [...dirs, '/etc/passwd', '/root', '/data', '/home/alice']
      const modes = () => watched.map((path) => `${path} ${fs.statSync(path).mode} ${fs.statSync(path).uid}`)
      const before = modes()
      const codes = { homes: [], strict: [] }
      for (const options of [
        {},
        { homeMode: '0701' },
        { owner: { uid: 1000 } },
        { container: true },
        { managed: true },
        { skipChmod: true },
      ]) {
        const policy = pfs.resolvePolicy(options)
        const secret = { policy, secret: true, followSymlinks: true }
        for (const dir of dirs) {
          codes.homes.push(
            (await attempt(() => pfs.openHome({ app: 'acme', env: { ACME_HOME: dir }, ...options }))).code,
          )
          codes.homes.push((await attempt(() => pfs.reconcileTree(dir, { policy }))).code)
          const { code } = await attempt(() => pfs.createPrivateDir(dir, secret))
          // Behind a link, root acting for an account is stopped by the link rule first.
          if (!policy.skipChmod && !(policy.owner && fs.lstatSync(dir).isSymbolicLink())) codes.strict.push(code)
        }
        codes.strict.push((await attempt(() => pfs.writePrivateFile('/etc/passwd', 'x', secret))).code)
        codes.strict.push((await attempt(() => pfs.createPrivateDir('/media/acme', secret))).code)
        if (!policy.skipChmod)
          codes.strict.push((await attempt(() => pfs.openPrivateFile('/etc/passwd', 'w', secret))).code)
      }
      await pfs.writePrivateFile('/auth.json', 'one', { secret: true })
      await pfs.writePrivateFile('/auth.json', 'two', { secret: true })
      const kept = [
        fs.readFileSync('/etc/passwd', 'utf8').slice(0, 5),
        fs.readFileSync('/auth.json', 'utf8'),
        fs.statSync('/auth.json').mode,
      ]
      return { before: [...before, 'alice', 'two', 0o100600], after: [...modes(), ...kept], codes }
    })
    expect(after).toEqual(before)
    expect([...new Set([...codes.homes, ...codes.strict])]).toEqual(['ERR_PROTECTED_PATH'])
  })

  test('a shared directory is used as a home as it is, and a container may narrow its volume', async () => {
    const results = await inThrowawayRoot(async ({ pfs, fs }) => {
      const results = []
      for (const [dir, container] of [
        ['/data', false],
        ['/root', true],
        ['/home/alice', false],
        ['/data', true],
      ]) {
        const home = await pfs.openHome({ app: 'acme', dir, container, onFinding() {} })
        const { mode } = await home.writeFile('token', 'x')
        results.push([
          fs.statSync(dir).mode & 0o777,
          mode,
          home.findings.map(({ code, remedy }) => [code, remedy ?? 'no remedy']),
        ])
      }
      return results
    })
    const left = [0o755, 0o600, [['open-mode', 'no remedy']]]
    expect(results).toEqual([left, left, left, [0o700, 0o600, []]])
  })
})
