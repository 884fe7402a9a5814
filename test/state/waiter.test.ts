// When a holder is replaced and when it is not. The cases that take ten seconds run side by side.

import fs from 'node:fs'
import { Worker } from 'node:worker_threads'
import { expect, onTestFinished } from 'vitest'
import { lockPrivateFile } from '../../src/index.ts'
import { ALICE, BOB, program, ROOT, runAs, stage, start, TEAM } from '../rigs/child.ts'
import { at, dir, eventually, file, namesIn, textOf } from '../rigs/files.ts'
import { CONTAINER, holding, staying } from '../rigs/holder.ts'
import { mounts, withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

/** Gives the error's code, or says whether the lock came before or after the ten seconds of watching. */
async function tryLock({ pfs, attempt }, path, timeoutMs = 0) {
  const watched = AbortSignal.timeout(9500)
  const options = { policy: pfs.resolvePolicy({ app: 'acme' }), timeoutMs }
  const { code } = await attempt(async () => (await pfs.lockPrivateFile(path, options)).release())
  return code ?? (watched.aborted ? 'taken after watching' : 'taken at once')
}

const after =
  (signal) =>
  async (space, name, waiter = space, timeoutMs = 0) => {
    const holder = await holding(space, at(name))
    if (signal) await (signal === 'SIGKILL' ? holder.kill() : holder.signal(signal))
    return runAs(waiter, tryLock, at(name), timeoutMs)
  }
const [running, stopped, killed] = [undefined, 'SIGSTOP', 'SIGKILL'].map(after)

const allOf = async (cases) =>
  Object.fromEntries(await Promise.all(Object.entries(cases).map(async ([name, result]) => [name, await result])))

needs('linux')('a holder that has died is replaced at once: a process, a zombie or a worker thread', async () => {
  expect(await killed(ROOT, 'process')).toBe('taken at once')

  // The shell becomes a sleep, which never collects its child.
  const hold = program(
    ({ pfs }, path) => pfs.lockPrivateFile(path).then(() => process.kill(process.pid, 9)),
    [at('zombie')],
  )
  const { output } = start(['sh', '-c', '"$@" & echo $!; exec sleep 600', 'sh', ...hold])
  await eventually(() => output.stdout && textOf(`/proc/${output.stdout.trim()}/stat`).includes(') Z'))
  expect(await runAs(ROOT, tryLock, at('zombie'))).toBe('taken at once')

  const code = `require('${stage()}/node_modules/private-fs').lockPrivateFile('${at('worker')}'); setInterval(() => {}, 1000)`
  const worker = new Worker(code, { eval: true })
  onTestFinished(() => worker.terminate().then(() => {}))
  await eventually(() => fs.existsSync(at('.private-fs-worker.lock')))
  expect(await runAs(ROOT, tryLock, at('worker'))).toBe('ERR_LOCKED')
  await worker.terminate()
  await (await lockPrivateFile(at('worker'), { timeoutMs: 0, signal: AbortSignal.timeout(8000) })).release()
  expect(namesIn(at())).toEqual([])
})

needs('mounts')('a dead holder is replaced at once although its pid has been reused', async () => {
  const reuse = async (tools, hold, check, path) => {
    const { spawn, spawnSync } = tools.require('node:child_process')
    const { pid } = spawnSync(hold[0], hold.slice(1))
    tools.fs.writeFileSync('/proc/sys/kernel/ns_last_pid', `${pid - 1}`)
    const successor = spawn('sleep', ['600'])
    const result = await new Function(`return ${check}`)()(tools, path)
    successor.kill()
    return { reused: successor.pid === pid, result }
  }
  const hold = program(({ pfs }, path) => pfs.lockPrivateFile(path).then(() => process.kill(process.pid, 9)), [at('f')])
  expect(await runAs(CONTAINER, reuse, hold, String(tryLock), at('f'))).toEqual({
    reused: true,
    result: 'taken at once',
  })
})

needs('mounts')(
  'only silence replaces a holder that cannot be checked, and nothing replaces one known to live',
  async () => {
    const bare = await withoutProc()
    const hidden = await mounts('mount -t proc -o hidepid=2 proc /proc')
    const member = (account) => ({ ...account, ...hidden, groups: [TEAM], env: { ACME_MANAGED: '1' } })
    dir('team', 0o2770, 1000, TEAM)
    expect(
      await allOf({
        'stopped, here': stopped(ROOT, 'a', ROOT, 11_000),
        'running, in a container': running(CONTAINER, 'b', ROOT),
        'running, in a container, for long': running(CONTAINER, 'c', ROOT, 11_000),
        'stopped, in a container': stopped(CONTAINER, 'd', ROOT),
        'running, under hidepid': running(member(ALICE), 'team/e', member(BOB), 11_000),
        'stopped, under hidepid': stopped(member(ALICE), 'team/f', member(BOB)),
        'killed, under hidepid': killed(member(ALICE), 'team/g', member(BOB)),
        'running, without /proc': running(bare, 'h', bare, 11_000),
        'stopped, without /proc': stopped(bare, 'i'),
        'killed, without /proc': killed(bare, 'j'),
        'running, without /proc, seen from a sandbox': running(bare, 'k', {
          prefix: [...bare.prefix, 'unshare', '-pf', '--kill-child'],
        }),
        'killed, and a stray file is in its lock': holding(ROOT, at('stray')).then(async (holder) => {
          await holder.kill()
          file('.private-fs-stray.lock/.DS_Store')
          return runAs(ROOT, tryLock, at('stray'))
        }),
        'stopped, in a container, with two calls waiting': holding(CONTAINER, at('two')).then((holder) => {
          holder.signal('SIGSTOP')
          return runAs(
            ROOT,
            `(tools, path) => Promise.all([0, 300].map((ms) => (${tryLock})(tools, path, ms)))`,
            at('two'),
          )
        }),
      }),
    ).toEqual({
      'stopped, here': 'ERR_LOCKED',
      'running, in a container': 'ERR_LOCKED',
      'running, in a container, for long': 'ERR_LOCKED',
      'stopped, in a container': 'taken after watching',
      'running, under hidepid': 'ERR_LOCKED',
      'stopped, under hidepid': 'taken after watching',
      'killed, under hidepid': 'taken at once',
      'running, without /proc': 'ERR_LOCKED',
      'stopped, without /proc': 'taken after watching',
      'killed, without /proc': 'taken at once',
      'running, without /proc, seen from a sandbox': 'ERR_LOCKED',
      'killed, and a stray file is in its lock': 'taken after watching',
      'stopped, in a container, with two calls waiting': Array(2).fill('taken after watching'),
    })
  },
)

needs('mounts')(
  'a container starts unaided after a kill, and one that slept neither crashes nor overwrites',
  async () => {
    async function restart() {
      await (await holding(CONTAINER, at('instance'))).kill()
      return runAs(CONTAINER, tryLock, at('instance'))
    }
    async function sleep() {
      const update = ({ pfs, attempt, fs }, path) =>
        new Promise((holds) => {
          async function change() {
            holds()
            while (!fs.existsSync(`${path}.go`)) await new Promise((resolve) => setTimeout(resolve, 10))
            return 'sleeper'
          }
          attempt(() => pfs.updatePrivateFile(path, change)).then(({ code }) => console.log(code))
        })
      const sleepers = [await staying(CONTAINER, update, at('token')), await holding(CONTAINER, at('guard'))]
      for (const each of sleepers) each.signal('SIGSTOP')
      const successor = ({ pfs }, paths) =>
        Promise.all(paths.map((path) => pfs.updatePrivateFile(path, () => 'successor')))
      await runAs(ROOT, successor, [at('token'), at('guard')])
      file('token.go')
      for (const each of sleepers) each.signal('SIGCONT')
      await eventually(() => sleepers.every(({ output }) => output.stdout.split('\n').length > 2))
      const said = sleepers.map(({ output }) => output.stdout.split('\n')[1] + output.stderr)
      return { said, alive: sleepers.map((each) => each.signal(0)), token: textOf(at('token')) }
    }
    expect(await allOf({ restart: restart(), sleep: sleep() })).toEqual({
      restart: expect.stringMatching('^taken'),
      sleep: { said: ['ERR_LOCK_LOST', 'ERR_LOCK_LOST'], alive: [true, true], token: 'successor' },
    })
    expect(namesIn(at())).toEqual(['guard', 'token', 'token.go'])
  },
)

needs()('no waiter starves while others update in a loop', async () => {
  const path = file('count', 0o600, { text: '0' })
  const loop = ({ pfs }, path) => {
    const slowly = (count) => new Promise((resolve) => setTimeout(resolve, 5, `${Number(count) + 1}`))
    ;(async () => {
      for (;;) await pfs.updatePrivateFile(path, slowly, { encoding: 'utf8', fsync: false })
    })()
  }
  await Promise.all([1, 2, 3].map(() => staying(ROOT, loop, path)))
  // Each hold lasts 5 ms or more, so a waiter that lets 100 pass has waited half a second.
  const overtaken = []
  for (let i = 0; i < 20; i++) {
    const before = Number(textOf(path))
    const lock = await lockPrivateFile(path)
    overtaken.push(Number(textOf(path)) - before)
    await lock.release()
    await eventually(() => Number(textOf(path)) > before + overtaken.at(-1))
  }
  expect(Math.max(...overtaken)).toBeLessThan(100)
})

needs()('a waiter that was stopped or killed while it was next holds nobody up', async () => {
  for (const signal of ['SIGSTOP', 'SIGKILL']) {
    const lock = await lockPrivateFile(at(signal))
    const waiter = await staying(ROOT, ({ pfs }, path) => void pfs.lockPrivateFile(path), at(signal))
    await eventually(() => fs.existsSync(at(`.private-fs-${signal}.next`)))
    waiter.signal(signal)
    await lock.release()
    await (await lockPrivateFile(at(signal), { timeoutMs: Infinity, signal: AbortSignal.timeout(8000) })).release()
  }
  expect(namesIn(at())).toEqual([])
})
