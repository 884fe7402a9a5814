import fs from 'node:fs'
import { expect } from 'vitest'
import { lockPrivateFile, openHome, readPrivateFile, writePrivateFile } from '../../src/index.ts'
import { ALICE, BOB, ROOT, runAs, TEAM, tryAs } from '../rigs/child.ts'
import { at, dir, eventually, failure, file, link, listing, namesIn } from '../rigs/files.ts'
import { holding } from '../rigs/holder.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const AT_ONCE = { timeoutMs: 0 }

/** Takes and releases the lock, sooner than a holder that could not be checked would be replaced. */
const takeOver = (account, path) =>
  tryAs(
    account,
    async ({ pfs }, path) => {
      const options = { policy: pfs.resolvePolicy({ app: 'acme' }), timeoutMs: 0, signal: AbortSignal.timeout(8000) }
      await (await pfs.lockPrivateFile(path, options)).release()
    },
    path,
  )

test('a lock excludes others under any spelling, not reads or writes, and leaves nothing', async () => {
  const lock = await lockPrivateFile(at('d/f'))
  link('alias', 'd')
  for (const path of [at('d/f'), at('alias/f'), `${at('d')}/./f/`, link('leaf', 'd/f')]) {
    expect(await failure(() => lockPrivateFile(path, { timeoutMs: 5, followSymlinks: true }))).toMatchObject({
      code: 'ERR_LOCKED',
      message: expect.stringContaining(`this process (pid ${process.pid})`),
    })
  }
  expect(await takeOver(ROOT, at('alias/f'))).toMatchObject({
    code: 'ERR_LOCKED',
    message: expect.stringContaining(`pid ${process.pid}`),
  })
  await writePrivateFile(at('d/f'), 'x')
  expect(await readPrivateFile(at('d/f'), 'utf8')).toBe('x')
  expect(at('d')).toBePrivateTree()
  await lock[Symbol.asyncDispose]()
  const next = await lockPrivateFile(at('d/f'), AT_ONCE)
  await lock.release()
  expect((await takeOver(ROOT, at('d/f'))).code).toBe('ERR_LOCKED')
  await next.release()
  expect({ names: namesIn(at('d')), lost: lock.signal.aborted }).toEqual({ names: ['f'], lost: false })
})

test('each file has a lock of its own, however long its name', async () => {
  const names = ['a', 'b', `${'é'.repeat(127)}a`, `${'é'.repeat(127)}b`]
  const locks = await Promise.all(names.map((name) => lockPrivateFile(at(name), AT_ONCE)))
  expect((await takeOver(ROOT, at(names[2]))).code).toBe('ERR_LOCKED')
  await Promise.all(locks.map((lock) => lock.release()))
  expect(namesIn(at())).toEqual([])
})

test("waiters are served in order, and one that gives up, in this process's queue or at its head, leaves nothing", async () => {
  const holder = await holding(ROOT, at('f'))
  const stop = new AbortController()
  const order = []
  const queue = (i, options) =>
    lockPrivateFile(at('f'), options).then(
      (lock) => order.push(i) && lock.release(),
      (error) => error,
    )
  const [aborted, late, ...rest] = [{ signal: stop.signal }, { timeoutMs: 60 }, {}, { timeoutMs: Infinity }, {}].map(
    (options, i) => queue(i, options),
  )
  expect(await late).toMatchObject({ code: 'ERR_LOCKED', message: expect.stringContaining(`pid ${holder.pid}`) })
  stop.abort()
  expect(await aborted).toBe(stop.signal.reason)
  await holder.kill()
  await Promise.all(rest)
  expect({ order, names: namesIn(at()) }).toEqual({ order: [2, 3, 4], names: [] })
})

test('a holder whose lock is removed hears of it, and its release spares its successor', async () => {
  const lock = await lockPrivateFile(at('f'))
  fs.rmSync(at(namesIn(at())[0]), { recursive: true })
  await holding(ROOT, at('f'))
  await eventually(() => lock.signal.aborted)
  await lock.release()
  expect({ lost: lock.signal.reason.code, next: (await takeOver(ROOT, at('f'))).code }).toEqual({
    lost: 'ERR_LOCK_LOST',
    next: 'ERR_LOCKED',
  })
})

test('a lock that was lost can be taken again, also where its directory was renamed', async () => {
  const lock = await lockPrivateFile(at('a/f'))
  fs.renameSync(at('a'), at('b'))
  await eventually(() => lock.signal.aborted)
  for (const name of ['a/f', 'b/f']) await (await lockPrivateFile(at(name), AT_ONCE)).release()
  await lock.release()
  expect([...namesIn(at('a')), ...namesIn(at('b'))]).toEqual([])
})

test('a claim that is dated in the future is dropped', async () => {
  fs.utimesSync(dir('.private-fs-f.next'), 2 ** 32, 2 ** 32)
  await (await lockPrivateFile(at('f'))).release()
  expect(namesIn(at())).toEqual([])
})

test('where anyone could block a lock it is refused, and so is something else under its name', async () => {
  for (const mode of [0o777, 0o1777]) {
    expect(await failure(() => lockPrivateFile(`${dir('open', mode)}/f`))).toMatchObject({
      code: 'ERR_UNSAFE_ANCESTOR',
    })
  }
  expect(await takeOver({ env: { ACME_CONTAINER: '1' } }, at('open/f'))).toEqual({})
  file('outside/kept')
  link('d/.private-fs-f.lock', at('outside'))
  expect(await failure(() => lockPrivateFile(at('d/f')))).toMatchObject({ code: 'ERR_SYMLINK' })
  expect({ open: namesIn(at('open')), outside: namesIn(at('outside')) }).toEqual({ open: [], outside: ['kept'] })
})

needs('root')("accounts that share a home share its locks, and break each other's and root's dead ones", async () => {
  const member = (account) => ({ ...account, groups: [TEAM], umask: 0o077, env: { ACME_MANAGED: '1' } })
  const root = { umask: 0o077, env: { ACME_MANAGED: '1' } }
  for (const [mode, owner] of [
    [0o2770, 1000],
    [0o770, 0],
  ]) {
    const path = `${dir(`h${owner}`, mode, owner, TEAM)}/f`
    for (const [first, second] of [
      [member(ALICE), member(BOB)],
      [root, member(BOB)],
      [member(BOB), root],
    ]) {
      const holder = await holding(first, path)
      expect(await takeOver(second, path)).toMatchObject({
        code: 'ERR_LOCKED',
        message: expect.stringContaining(`pid ${holder.pid}`),
      })
      await holder.kill()
      expect({ ...(await takeOver(second, path)), names: namesIn(at(`h${owner}`)) }).toEqual({ names: [] })
    }
  }
})

needs('root')(
  "an account breaks the lock that root died with in its directory, and root's update stays the account's",
  async () => {
    const path = `${dir('h', 0o700, 1000)}/f`
    for (const env of [{}, { ACME_UID: '1000' }]) {
      await (await holding({ env }, path)).kill()
      expect(await takeOver(ALICE, path)).toEqual({})
    }
    await (await holding(ALICE, path)).kill()
    await (await openHome({ app: 'acme', dir: at('h') })).updateFile('f', () => 'x')
    expect(listing(at('h'))).toEqual({ '': '40700 1000:1000', f: '100600 1000:1000' })
  },
)

needs('root')('a lock that is closed to us is an error that says how to remove it', async () => {
  const path = `${dir('d', 0o770, 0, TEAM)}/f`
  await (await holding({ ...BOB, groups: [TEAM] }, path)).kill()
  const { code, message } = await takeOver({ ...ALICE, groups: [TEAM] }, path)
  expect(code).toBe('ERR_LOCKED')
  await runAs(
    ROOT,
    ({ require }, command) => void require('node:child_process').execSync(command),
    /run (.*)\.$/.exec(message)[1],
  )
  expect(await takeOver({ ...ALICE, groups: [TEAM] }, path)).toEqual({})
})
