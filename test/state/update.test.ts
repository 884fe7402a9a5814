import fs from 'node:fs'
import { Readable } from 'node:stream'
import { Worker } from 'node:worker_threads'
import fc from 'fast-check'
import { expect, onTestFinished } from 'vitest'
import { openHome, readPrivateFile, updatePrivateFile, writePrivateFile } from '../../src/index.ts'
import { ALICE, program, ROOT, runAs, stage, start } from '../rigs/child.ts'
import { at, dir, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

test('change gets the contents or nothing, and what it returns is written or leaves the file', async () => {
  const seen = []
  const note = (result) => async (contents) => seen.push(contents) && result
  expect(await updatePrivateFile(at('d/f'), note(undefined))).toEqual({ path: at('d/f'), action: 'missing' })
  expect(await updatePrivateFile(at('d/f'), note('é'))).toMatchObject({ action: 'created', mode: 0o600 })
  await updatePrivateFile(at('d/f'), note('6869'), 'hex')
  await updatePrivateFile(at('d/f'), note(Uint8Array.of(33)))
  fs.chmodSync(at('d/f'), 0o644)
  const { ino } = fs.statSync(at('d/f'))
  await updatePrivateFile(at('d/f'), note(undefined), { encoding: 'utf8' })
  expect(seen).toEqual([undefined, undefined, 'c3a9', Buffer.from('hi'), '!'])
  expect({ ino: fs.statSync(at('d/f')).ino, mode: modeOf(at('d/f')), names: namesIn(at('d')) }).toEqual({
    ino,
    mode: 0o600,
    names: ['f'],
  })
})

test('after any failure the file stands, the error is the cause, and the lock is free', async () => {
  const path = file('f', 0o600)
  const own = Object.assign(new Error('mine'), { code: 'ENOENT', syscall: 'open', path: 'elsewhere' })
  const stop = new AbortController()
  for (const [change, options, error] of [
    [() => Promise.reject(own), {}, { message: 'mine', path: 'elsewhere' }],
    [() => null, {}, { code: 'ERR_INVALID_ARGUMENT' }],
    ['new', {}, { code: 'ERR_INVALID_ARGUMENT' }],
    [() => 'new', { maxBytes: 2 }, { code: 'ERR_TOO_LARGE' }],
    [() => new Promise(() => stop.abort()), { signal: stop.signal }, { name: 'AbortError' }],
    [() => updatePrivateFile(path, () => 'inner', { timeoutMs: 10 }), {}, { code: 'ERR_LOCKED' }],
  ]) {
    expect(await failure(() => updatePrivateFile(path, change, { ...options, timeoutMs: 0 }))).toMatchObject(error)
    expect({ text: textOf(path), names: namesIn(at()) }).toEqual({ text: 'old', names: ['f'] })
  }
})

test('updates keep call order, build on earlier writes, and let change use the file', async () => {
  const add = (text) =>
    updatePrivateFile(at('f'), async (old) => `${await readPrivateFile(at('f'), 'utf8')}${old.length}${text}`)
  await Promise.all([writePrivateFile(at('f'), Readable.from(['s'])), add('a'), add('b')])
  expect(textOf(at('f'))).toBe('s1a3b')
})

test("a home's update follows a declared link, and shares its lock with the target", async () => {
  link('h/auth.json', file('dotfiles/auth.json', 0o600, { text: '' }))
  const home = await openHome({ app: 'acme', dir: at('h'), secrets: ['auth.json'] })
  const slowly = (text) => (old) => pause(5).then(() => old + text)
  await Promise.all([
    home.updateFile('auth.json', slowly('a')),
    updatePrivateFile(at('dotfiles/auth.json'), slowly('b')),
  ])
  expect({ text: textOf(at('h/auth.json')), beside: namesIn(at('dotfiles')) }).toEqual({
    text: 'ab',
    beside: ['auth.json'],
  })
})

needs('mounts')('a single-file mount is updated in place', async () => {
  dir('h', 0o700, 1000)
  const space = await mounts('mount --bind "$1" "$2"', file('source', 0o600, ALICE), file('h/f'))
  await runAs({ ...ALICE, ...space }, ({ pfs }, path) => pfs.updatePrivateFile(path, (old) => `${old}er`), at('h/f'))
  expect({ text: textOf(at('source')), names: namesIn(at('h')) }).toEqual({ text: 'older', names: ['f'] })
})

needs('linux')('thousands of updates at once get by on 128 descriptors', async () => {
  const work = async ({ pfs }, dir) => {
    const add = (old = '') => new Promise((resolve) => setTimeout(resolve, 1, `${old}x`))
    await Promise.all(
      Array.from({ length: 2000 }, (_, i) => pfs.updatePrivateFile(`${dir}/${i % 1000}`, add, { fsync: false })),
    )
  }
  await runAs({ prefix: ['prlimit', '--nofile=128:128'] }, work, dir('held', 0o775))
  expect(namesIn(at('held')).map((name) => textOf(at('held', name)))).toEqual(Array(1000).fill('xx'))
})

needs('linux')('8 processes and 4 workers lose and repeat no update while holders are killed and stopped', async () => {
  const [path, log] = [at('d/list'), file('resolved', 0o600, { text: '' })]
  async function updater({ pfs, fs }, path, log, id) {
    for (let i = 0; ; i++) {
      await pfs.updatePrivateFile(path, (old = '') => `${old}${id}.${i}\n`, { encoding: 'utf8', fsync: false })
      fs.appendFileSync(log, `${id}.${i}\n`)
    }
  }
  let serial = 0
  const errors = []
  function spawn() {
    const { child, done } = start(program(updater, [path, log, serial++]))
    done.then(({ stdout, stderr }) => stdout + stderr && errors.push(stdout + stderr))
    return { pid: child.pid, stop: () => child.kill('SIGKILL') && done }
  }
  function thread() {
    const tools = `{ pfs: require('${stage()}/node_modules/private-fs'), fs: require('node:fs') }`
    const worker = new Worker(`(${updater})(${tools}, ...${JSON.stringify([path, log, serial++])})`, { eval: true })
    worker.on('error', (error) => errors.push(error))
    return { stop: () => worker.terminate() }
  }
  const [processes, workers] = [Array.from({ length: 8 }, spawn), Array.from({ length: 4 }, thread)]
  const stopAll = () => Promise.all([...processes, ...workers].map((each) => each.stop()))
  onTestFinished(() => Promise.all(workers.map((each) => each.stop())).then(() => {}))
  function holder() {
    try {
      return Number(fs.readdirSync(at('d/.private-fs-list.lock'))[0].split('_')[1])
    } catch {
      return undefined
    }
  }

  const lines = (each) => textOf(each).split('\n').slice(0, -1)
  const dice = fc.sample(fc.nat(11), { seed: 10, numRuns: 500 })
  const blows = { killed: 0, stopped: 0, terminated: 0 }
  for (
    let round = 0;
    errors.length === 0 && (lines(log).length < 5000 || Math.min(...Object.values(blows)) < 5);
    round++
  ) {
    for (const enough = lines(log).length + 40; errors.length === 0 && lines(log).length < enough; ) await pause(10)
    const [pid, die] = [holder(), dice[round % dice.length]]
    const index = processes.findIndex((each) => each.pid === pid)
    if (pid === process.pid) {
      await workers[die % 4].stop()
      workers[die % 4] = thread()
      blows.terminated++
    } else if (index >= 0 && die < 6) {
      await processes[index].stop()
      processes[index] = spawn()
      blows.killed++
    } else if (index >= 0) {
      process.kill(pid, 'SIGSTOP')
      await pause(5 * die)
      process.kill(pid, 'SIGCONT')
      blows.stopped++
    }
  }
  await stopAll()
  const [list, resolved] = [lines(path), lines(log)]
  const landed = new Set(list)
  expect({ errors, twice: list.length - landed.size, lost: resolved.filter((id) => !landed.has(id)) }).toEqual({
    errors: [],
    twice: 0,
    lost: [],
  })
  await runAs(ROOT, ({ pfs }, dir) => pfs.openHome({ app: 'acme', dir }), at('d'))
  expect(namesIn(at('d'))).toEqual(['list'])
})
