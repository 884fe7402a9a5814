import { spawn } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { Readable } from 'node:stream'
import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { expect, onTestFinished, vi } from 'vitest'
import * as pfs from '../../src/index.ts'
import { runAs } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, link, namesIn, textOf } from '../rigs/files.ts'
import { lease } from '../rigs/lease.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const { readPrivateFile: read, writePrivateFile: write, writePrivateFileSync: writeSync } = pfs
const tick = () => new Promise((resolve) => setImmediate(resolve))
const stalled = () => new Readable({ read() {} })
const times = (count, fn) => Promise.all(Array.from({ length: count }, (_, i) => fn(i)))

function spy(name) {
  const spied = vi.spyOn(fs, name)
  onTestFinished(() => spied.mockRestore())
  return spied
}

test('any mix of calls that are not awaited, under any spelling, gives what call order would', async () => {
  const spellings = [
    (name) => at('d', name),
    (name) => at('alias', name),
    (name) => `${at('d/sub')}/../${name}`,
    (name) => pathToFileURL(at('d', name)),
    (name) => path.relative('.', at('d', name)),
    (name) => at(`to-${name}`),
  ]
  async function* slowly(text, pauses) {
    for (const piece of [text.slice(0, 1), text.slice(1)]) {
      for (let i = 0; i < pauses; i++) await tick()
      yield piece
    }
  }
  const steps = fc.array(
    fc.record({
      call: fc.constantFrom('text', 'text', 'bytes', 'shared', 'stream', 'sync', 'read', 'read', 'open', 'pause'),
      name: fc.constantFrom('a', 'A', 'b'),
      spell: fc.constantFrom(...spellings),
      fsync: fc.boolean(),
      pauses: fc.nat(3),
    }),
    { minLength: 10, maxLength: 40 },
  )
  dir('d/sub')
  link('alias', 'd')
  for (const name of ['a', 'A', 'b']) link(`to-${name}`, `d/${name}`)
  const names = fs.existsSync(at('D')) ? { a: 'a', A: 'a', b: 'b' } : { a: 'a', A: 'A', b: 'b' }

  async function holds(calls) {
    // Each file's writes in call order. A read may see the last one before it that is no stream, any stream since,
    // and any Sync write that comes while it waits.
    const history = {}
    for (const name of Object.values(names)) {
      file(`d/${name}`, 0o600, { text: 'start' })
      history[name] = [{ call: 'text', text: 'start' }]
    }
    const pending = []
    const buffer = Buffer.alloc(8)
    for (const [i, { call, name: given, spell, fsync, pauses }] of calls.entries()) {
      const [name, text, follow] = [names[given], `${i}`.padEnd(8, '.'), { followSymlinks: true }]
      const [target, writes] = [spell(name), history[name]]
      if (call === 'pause') for (let n = 0; n <= pauses; n++) await tick()
      else if (call === 'read' || call === 'open') {
        const [from, now] = [writes.findLastIndex((each) => each.call !== 'stream'), writes.length]
        const reading =
          call === 'read'
            ? read(target, { ...follow, encoding: 'utf8' })
            : pfs.openPrivateFile(target, 'r', follow).then((open) => open.readFile('utf8').finally(() => open.close()))
        const allowed = () => writes.filter((each, n) => n >= from && (n < now || each.call === 'sync'))
        pending.push(reading.then((seen) => expect(allowed().map((each) => each.text)).toContain(seen)))
      } else {
        writes.push({ call, text })
        const data = { text, bytes: buffer.fill(text), stream: slowly(text, pauses) }[call]
        if (call === 'sync') writeSync(target, text, follow)
        else if (call === 'shared') pending.push(pfs.writeSharedFile(target, buffer, { fsync }))
        else pending.push(write(target, data, { ...follow, fsync }))
        buffer.fill('reused')
      }
    }
    await Promise.all(pending)
    for (const [name, writes] of Object.entries(history)) expect(textOf(at('d', name))).toBe(writes.at(-1).text)
    expect(namesIn(at('d'))).toEqual([...Object.keys(history), 'sub'].sort())
  }
  await fc.assert(fc.asyncProperty(steps, holds), { seed: 9, numRuns: 150 })
})

test('a stream that waits its turn loses nothing, though its child has long exited', async () => {
  const gate = stalled()
  const children = ['first', 'second'].map((text) => spawn('echo', [text]))
  const writes = [write(at('f'), gate), ...children.map(({ stdout }) => write(at('f'), stdout))]
  await Promise.all(children.map((child) => new Promise((resolve) => child.on('exit', resolve))))
  await tick()
  gate.push(null)
  await Promise.all(writes)
  expect(textOf(at('f'))).toBe('second\n')
})

test('no earlier write lands on top of a Sync one, and each resolves', async () => {
  for (const last of [
    () => writeSync(at('f'), 'new'),
    () => finishFile(pfs.openPrivateFileSync(at('f'), 'w'), 'new'),
  ]) {
    fs.rmSync(at('f'), { force: true })
    const earlier = [
      write(at('f'), 'claimed', { overwrite: false }),
      write(at('f'), 'old'),
      write(at('f'), Readable.from(['streamed'])),
      pfs.writeSharedFile(at('f'), 'shared'),
    ]
    const refused = failure(() => write(at('f'), 'never', { overwrite: false }))
    await last()
    await Promise.all(earlier)
    expect({ text: textOf(at('f')), names: namesIn(at()), code: (await refused).code }).toEqual({
      text: 'new',
      names: ['f'],
      code: 'EEXIST',
    })
  }
})

test('an open that was to truncate does not empty a later Sync write', async () => {
  for (const before of [() => {}, () => file('f', 0o600), () => void write(at('f'), 'queued')]) {
    fs.rmSync(at('f'), { force: true })
    before()
    const opening = pfs.openPrivateFile(at('f'), 'w')
    writeSync(at('f'), 'final')
    await finishFile(await opening, 'x')
    expect({ text: textOf(at('f')), names: namesIn(at()) }).toEqual({ text: 'final', names: ['f'] })
  }
})

test('a Sync call that needs a new file finds one that an earlier write is still making', async () => {
  const earlier = [write(at('a'), 'real', { overwrite: false }), write(at('b'), 'real')]
  for (const name of ['a', 'b']) {
    for (const call of [
      () => writeSync(at(name), 'default', { overwrite: false }),
      () => pfs.openPrivateFileSync(at(name), 'wx'),
    ]) {
      expect(call).toThrow(expect.objectContaining({ code: 'EEXIST', path: at(name) }))
    }
  }
  await Promise.all(earlier)
  expect(['a', 'b'].map((name) => textOf(at(name)))).toEqual(['real', 'real'])
})

test('a stalled stream that a Sync write has replaced holds up nothing', async () => {
  const gates = [stalled(), stalled()]
  const streams = gates.map((gate) => write(at('f'), gate))
  writeSync(at('f'), 'sync')
  await write(at('f'), 'next')
  for (const gate of gates) gate.push(null)
  await Promise.all(streams)
  expect(textOf(at('f'))).toBe('next')
})

test('order holds on a path whose directory is replaced meanwhile', async () => {
  const earlier = Promise.allSettled([write(at('d/f'), '1'), write(at('d/f'), '2')])
  fs.renameSync(at('d'), at('aside'))
  await Promise.all([write(at('d/f'), '3', { fsync: false }), earlier])
  expect(textOf(at('d/f'))).toBe('3')
})

test('a Sync write that fails leaves an earlier write to land', async () => {
  const earlier = write(file('f'), 'earlier')
  expect(await failure(() => writeSync(at('f'), 'refused', { overwrite: false }))).toMatchObject({ code: 'EEXIST' })
  await earlier
  expect(textOf(at('f'))).toBe('earlier')
})

test('a read, an open and a reconcile each see a write that was not awaited', async () => {
  void write(at('d/f'), 'new')
  const [text, { action }, log] = await Promise.all([
    read(at('d/f'), 'utf8'),
    pfs.reconcileFile(at('d/f')),
    pfs.openPrivateFile(at('d/f'), 'a'),
  ])
  await finishFile(log, ' more')
  expect({ text, action, after: textOf(at('d/f')) }).toEqual({ text: 'new', action: 'unchanged', after: 'new more' })
})

test('a stream can read the file that it replaces, also with another write queued behind it', async () => {
  async function* edit() {
    yield 'was '
    yield await read(at('f'))
  }
  await write(file('f'), edit())
  expect(textOf(at('f'))).toBe('was old')
  await Promise.all([write(at('f'), edit()), write(at('f'), 'later')])
  expect(textOf(at('f'))).toBe('later')
  const [, log] = await Promise.all([write(at('f'), edit()), pfs.openPrivateFile(at('f'), 'a')])
  await finishFile(log, '!')
  expect(textOf(at('f'))).toBe('was later!')
})

test('a Buffer can be refilled as soon as the call returns', async () => {
  for (const size of [10, 100_000, 3 << 20]) {
    const buffer = Buffer.alloc(size)
    const count = size > 1 << 20 ? 40 : 100
    await times(count, (i) => write(at(`${i}`), buffer.fill(i), { fsync: size < 1 << 20 }))
    const wrong = (await times(count, (i) => (fs.readFileSync(at(`${i}`)).equals(buffer.fill(i)) ? [] : i))).flat()
    expect({ size, wrong }).toEqual({ size, wrong: [] })
  }
})

test('a Buffer is still whole if the file system is too slow to take it inline', async () => {
  const { writeSync: real } = fs
  const slow = spy('writeSync').mockImplementation((...args) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5)
    return real(...args)
  })
  const buffer = Buffer.alloc(8 << 20, 1)
  const writing = write(at('f'), buffer)
  buffer.fill(2)
  await writing
  const whole = fs.readFileSync(at('f')).equals(buffer.fill(1))
  expect({ inline: slow.mock.calls.length, whole }).toEqual({ inline: 1, whole: true })
})

test('of like writes that wait in a row only the last reaches the disk, and the others settle with it', async () => {
  const renames = spy('renameSync')
  const outcomes = await times(200, (i) => write(at('f'), `${i}`))
  expect({ text: textOf(at('f')), renames: renames.mock.calls.length }).toEqual({ text: '199', renames: 2 })
  expect(new Set(outcomes.map(({ path, mode }) => `${path} ${mode}`))).toEqual(new Set([`${at('f')} ${0o600}`]))

  renames.mockClear()
  const { signal } = new AbortController()
  await Promise.all(
    [{}, {}, { fsync: false }, { signal }, { signal }, {}].map((options) => write(at('f'), 'x', options)),
  )
  expect(renames).toHaveBeenCalledTimes(6)

  const first = write(at('f'), 'first')
  const rest = Promise.allSettled([write(at('f'), 'second'), write(at('f'), 'third')])
  const { openSync } = fs
  spy('openSync').mockImplementation((path, ...more) => openSync(path.endsWith('.tmp') ? at('no/such') : path, ...more))
  await first
  expect((await rest).map(({ reason }) => reason?.code)).toEqual(['ENOENT', 'ENOENT'])
  expect(textOf(at('f'))).toBe('first')
})

needs('mounts')('a directory that is mounted in two places is one directory', async () => {
  const space = await mounts('mount --bind "$1" "$2"', dir('one'), dir('two'))
  const both = async ({ pfs }, one, two) => {
    const earlier = pfs.writePrivateFile(one, 'old')
    pfs.writePrivateFileSync(two, 'new')
    await earlier
  }
  await runAs(space, both, at('one/f'), at('two/f'))
  expect(textOf(at('one/f'))).toBe('new')
})

test('a waiting call honours its signal at once, and those behind it go on', async () => {
  const gate = stalled()
  const [first, held] = [write(file('f'), gate), pfs.openPrivateFile(at('f'), 'a')]
  const stop = new AbortController()
  const { signal } = stop
  const waiting = [write(at('f'), 'x', { signal }), pfs.writeSharedFile(at('f'), 'x', { signal })]
  const last = write(at('f'), 'last')
  stop.abort()
  expect((await Promise.allSettled(waiting)).map(({ reason }) => reason)).toEqual(Array(2).fill(signal.reason))
  gate.push(null)
  await Promise.all([first, last, finishFile(await held)])
  expect(textOf(at('f'))).toBe('last')
})

needs('linux', 'perl')('calls that wait for a lease hold up no other file, and honour their signal', async () => {
  const leased = Array.from({ length: 40 }, (_, i) => file(`leased/${i}`))
  const server = await lease(...leased)
  const reads = [...leased, ...Array(40).fill(leased[0])].map((each) => read(each, 'utf8'))
  let done = 0
  for (const each of reads) each.then(() => done++)
  expect(await read(file('other'), 'utf8')).toBe('old')
  const signal = AbortSignal.timeout(20)
  expect({ error: (await failure(() => read(leased[1], { signal }))).name, done }).toEqual({
    error: 'TimeoutError',
    done: 0,
  })
  server.giveBack()
  expect(new Set(await Promise.all(reads))).toEqual(new Set(['old']))
})

test('calls on one path land in call order, whatever their size and whether or not one fails', async () => {
  const results = await Promise.allSettled([
    write(at('f'), Buffer.alloc(8 << 20)),
    write(at('f'), 'refused', { overwrite: false }),
    pfs.writeSharedFile(at('f'), 'shared'),
    write(at('f'), 'last', { fsync: false }),
  ])
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'fulfilled'])
  expect(textOf(at('f'))).toBe('last')
})

test('an abort ends the wait behind a stalled write, and later writes keep their order', async () => {
  const stalled = new Readable({ read() {} })
  const first = write(at('f'), stalled)
  expect(await failure(() => write(at('f'), 'aborted', { signal: AbortSignal.timeout(20) }))).toMatchObject({
    name: 'TimeoutError',
  })
  const last = write(at('f'), 'last')
  stalled.push(null)
  await Promise.all([first, last])
  expect(textOf(at('f'))).toBe('last')
})
