import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { at, dir, failure, file, finishFile, forms, link, listing, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const refusal = (code, path, fix) => ({ name: 'PrivateFsError', code, path, message: expect.stringMatching(fix) })

describe.each(forms(pfs))('%s form', (_, api) => {
  const fileCalls = (path, options = {}) => [
    () => api.openPrivateFile(path, 'w', options),
    () => api.reconcileFile(path, options),
    () => api.writePrivateFile(path, 'new', options),
    () => api.readPrivateFile(path, options),
  ]

  test('outcomes say what happened', async () => {
    const path = at('d')
    expect(await api.reconcileDir(path)).toEqual({ path, action: 'missing' })
    expect(await api.reconcileFile(at('d/e/f'))).toMatchObject({ action: 'missing' })
    expect(await api.createPrivateDir(path)).toEqual({ path, action: 'created', mode: 0o700 })
    expect(await api.createPrivateDir(path)).toEqual({ path, action: 'unchanged', mode: 0o700, previousMode: 0o700 })
    expect(await api.reconcileFile(file('f', 0o755))).toMatchObject({
      action: 'changed',
      mode: 0o700,
      previousMode: 0o755,
    })
    const policy = pfs.resolvePolicy({ managed: true })
    expect(await api.reconcileFile(file('g'), { policy })).toMatchObject({
      action: 'skipped',
      reason: 'managed',
      mode: 0o644,
    })
    expect(await api.writePrivateFile(at('g'), 'x')).toMatchObject({
      action: 'changed',
      mode: 0o600,
      previousMode: 0o644,
    })
    expect(await api.writePrivateFile(at('h'), 'x')).toEqual({ path: at('h'), action: 'created', mode: 0o600 })
  })

  test('narrows an old log before it holds a byte, and an open descriptor keeps working', async () => {
    const log = file('app.log')
    const earlier = fs.openSync(log, 'a')
    const opened = await api.openPrivateFile(log, 'a')
    expect(log).toHaveMode(0o600)
    await finishFile(opened, ' new')
    await finishFile(earlier, ' earlier')
    expect(textOf(log)).toBe('old new earlier')
  })

  test("each of Node's flags does what it does in Node", async () => {
    for (const flags of ['r', 'rs', 'r+', 'rs+', 'w', 'wx', 'w+', 'wx+', 'a', 'ax', 'a+', 'ax+', 'as', 'as+']) {
      for (const exists of [true, false]) {
        async function effect(name, open) {
          const path = exists ? file(name, 0o600) : at(name)
          try {
            const opened = await open(path, flags)
            await finishFile(opened, 'N').catch(() => opened.close?.())
            return textOf(path)
          } catch (error) {
            return error.code
          }
        }
        expect(await effect(`ours${flags}${exists}`, api.openPrivateFile)).toBe(
          await effect(`node${flags}${exists}`, fs.openSync),
        )
      }
    }
  })

  test('an encoding may stand in place of the options, and a read takes a signal', async () => {
    await api.writePrivateFile(at('f'), 'aGk=', 'base64')
    expect(await api.readPrivateFile(at('f'), 'utf8')).toBe('hi')
    expect(await api.readPrivateFile(at('f'), { encoding: null, signal: null })).toEqual(Buffer.from('hi'))
    const signal = AbortSignal.abort()
    expect(await failure(() => api.readPrivateFile(at('f'), { signal }))).toBe(signal.reason)
  })

  test("a changed copy of a policy's modes widens nothing", async () => {
    const policy = { ...pfs.resolvePolicy(), fileMode: 0o666, dirMode: 0o777 }
    await withUmask(0, () => api.writePrivateFile(at('d/f'), 'x', { policy }))
    expect(at('d')).toBePrivateTree()
    for (const changed of [{ homeMode: 0o777 }, { managed: 'false' }]) {
      const call = () => api.createPrivateDir(at('e'), { policy: { ...policy, ...changed } })
      expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_POLICY' })
    }
  })

  test('reading changes nothing', async () => {
    const path = file('f', 0o644, { text: 'héllo' })
    expect(await api.readPrivateFile(path, { encoding: 'utf8' })).toBe('héllo')
    expect(await api.readPrivateFile(path)).toEqual(Buffer.from('héllo'))
    const opened = await api.openPrivateFile(path, 'r')
    await (opened.close?.() ?? fs.closeSync(opened))
    expect(path).toHaveMode(0o644)
  })

  test('text, bytes and views of any size come back whole', async () => {
    const text = `a${'😀é'.repeat(700_000)}`
    await api.writePrivateFile(at('text'), text)
    expect((await api.readPrivateFile(at('text'), { encoding: 'utf8' })) === text).toBe(true)
    const words = new Uint16Array([1, 2, 3])
    for (const [data, encoding, hex] of [
      [words.subarray(1), undefined, '02000300'],
      [words.buffer, undefined, '010002000300'],
      ['AQI=', 'base64', '0102'],
      ['', undefined, ''],
    ]) {
      await api.writePrivateFile(at('bytes'), data, { encoding })
      expect(await api.readPrivateFile(at('bytes'), { encoding: 'hex' })).toBe(hex)
    }
  })

  needs('linux')('a file whose size is not known is read to its end', async () => {
    expect(await api.readPrivateFile('/proc/version', { encoding: 'utf8' })).toBe(textOf('/proc/version'))
    expect(await failure(() => api.readPrivateFile('/proc/version', { maxBytes: 5 }))).toMatchObject({
      code: 'ERR_TOO_LARGE',
    })
  })

  test('a URL, a relative path and a trailing slash are the same path', async () => {
    const cwd = process.cwd()
    process.chdir(at())
    try {
      for (const path of [
        pathToFileURL(at('a b')),
        pathToFileURL(at('a b')).href,
        'a b',
        './a b/',
        `${at()}//x/../a b/.`,
      ]) {
        expect((await api.createPrivateDir(path)).path).toBe(at('a b'))
      }
    } finally {
      process.chdir(cwd)
    }
    expect(namesIn(at())).toEqual(['a b'])
  })

  test('.. after a link means what it means to the kernel', async () => {
    link('l', dir('real/inner'))
    await api.writePrivateFile(`${at('l')}/../f`, 'x')
    expect(textOf(`${at('l')}/../f`)).toBe('x')
  })

  test('ERR_INVALID_PATH', async () => {
    for (const path of ['', ' ', `${at()}/a\0b`, undefined, 5, `${at()}/\udce9`, new URL('http://localhost/x')]) {
      for (const call of [...fileCalls(path), () => api.createPrivateDir(path)]) {
        expect(await failure(call)).toMatchObject({
          code: 'ERR_INVALID_PATH',
          message: expect.stringMatching('not a path'),
        })
      }
    }
  })

  test('ERR_INVALID_ARGUMENT loses nothing and shows no data', async () => {
    const path = file('f')
    for (const call of [
      () => api.openPrivateFile(path),
      () => api.openPrivateFile(path, 'rw'),
      () => api.writePrivateFile(path, { token: 'hunter2' }),
      () => api.writePrivateFile(path, undefined),
      () => api.writePrivateFile(path, 'x', { overwrite: 'false' }),
      () => api.writePrivateFile(path, 'x', { flag: 'a' }),
      () => api.readPrivateFile(path, 'klingon'),
      () => api.writePrivateFile(path, 'x', { encoding: 'klingon' }),
      () => api.readPrivateFile(path, { maxBytes: Number.NaN }),
    ]) {
      expect(await failure(call)).toMatchObject({
        code: 'ERR_INVALID_ARGUMENT',
        message: expect.not.stringMatching('hunter2'),
      })
    }
    expect([textOf(path), namesIn(at())]).toEqual(['old', ['f']])
  })

  test('ERR_TOO_LARGE', async () => {
    const path = file('f')
    expect(await failure(() => api.readPrivateFile(path, { maxBytes: 2 }))).toMatchObject(
      refusal('ERR_TOO_LARGE', path, 'maxBytes'),
    )
    expect(await api.readPrivateFile(path, { maxBytes: 3 })).toHaveLength(3)
    fs.truncateSync(path, 2 ** 28 + 1)
    expect(await failure(() => api.readPrivateFile(path))).toMatchObject({ code: 'ERR_TOO_LARGE' })
  })

  test('ERR_WRONG_TYPE, with no hang and no chmod', async () => {
    execFileSync('mkfifo', ['-m', '666', at('fifo')])
    const paths = [at('fifo'), dir('d')]
    const regular = file('f')
    const before = listing(at())
    for (const path of paths) {
      for (const call of fileCalls(path))
        expect(await failure(call)).toMatchObject(refusal('ERR_WRONG_TYPE', path, 'another path'))
    }
    expect(await failure(() => api.createPrivateDir(regular))).toMatchObject(
      refusal('ERR_WRONG_TYPE', regular, 'not a directory'),
    )
    expect(listing(at())).toEqual(before)
  })

  test('ERR_SYMLINK, also with a trailing slash or a missing target', async () => {
    const paths = [link('l', file('target')), link('dangling', at('nothing'))]
    const toDir = link('dl', dir('d'))
    const before = listing(at())
    for (const path of paths) {
      for (const call of fileCalls(path))
        expect(await failure(call)).toMatchObject(refusal('ERR_SYMLINK', path, 'followSymlinks'))
    }
    for (const call of [api.createPrivateDir, api.reconcileDir]) {
      expect(await failure(() => call(`${toDir}/`))).toMatchObject({ code: 'ERR_SYMLINK' })
    }
    expect([listing(at()), textOf(at('target'))]).toEqual([before, 'old'])
  })

  test('followSymlinks reaches the target and keeps the link', async () => {
    const options = { followSymlinks: true }
    link('second', file('target'))
    await api.writePrivateFile(link('first', 'second'), 'new', options)
    await api.writePrivateFile(link('dangling', 'sub/made'), 'made', options)
    expect([fs.readlinkSync(at('first')), textOf(at('target')), textOf(at('sub/made'))]).toEqual([
      'second',
      'new',
      'made',
    ])
    expect(at('target')).toBePrivate()
    expect(await failure(() => api.readPrivateFile(link('loop', 'loop'), options))).toMatchObject({
      code: 'ELOOP',
      path: at('loop'),
    })
  })

  test('ERR_HARD_LINK, unless nothing needs changing or only the name is replaced', async () => {
    const path = at('alias')
    fs.linkSync(file('store'), path)
    for (const call of fileCalls(path).slice(0, 2))
      expect(await failure(call)).toMatchObject(refusal('ERR_HARD_LINK', path, 'copy'))
    await api.writePrivateFile(path, 'new')
    expect(at('store')).toHaveMode(0o644)
    expect(textOf(at('store'))).toBe('old')
    fs.linkSync(path, at('second'))
    expect(await api.reconcileFile(path)).toMatchObject({ action: 'unchanged' })
  })

  test('ERR_CANNOT_PROTECT comes before the truncation', async () => {
    const path = file('f')
    const policy = pfs.resolvePolicy({ app: 'acme' })
    const error = await withoutChmod(() => failure(() => api.openPrivateFile(path, 'w', { policy })))
    expect(error).toMatchObject(refusal('ERR_CANNOT_PROTECT', path, '0644.*ACME_SKIP_CHMOD=1'))
    expect(textOf(path)).toBe('old')
  })

  test('ERR_PROTECTED_PATH for a sticky directory, a home and the temp directory', async () => {
    fs.mkdirSync(`${process.env.HOME}/.config`)
    for (const path of [dir('sticky', 0o1777), process.env.HOME, `${process.env.HOME}/.config`, process.env.TMPDIR]) {
      expect(await failure(() => api.createPrivateDir(path))).toMatchObject(
        refusal('ERR_PROTECTED_PATH', path, 'only this app'),
      )
      expect(path).not.toBePrivate()
    }
  })

  test("an ordinary failure keeps Node's code and the caller's path", async () => {
    file('f')
    for (const [call, code, path] of [
      [api.readPrivateFile, 'ENOENT', at('no/such')],
      [(path) => api.openPrivateFile(path, 'r+'), 'ENOENT', at('no/such')],
      [(path) => api.writePrivateFile(path, 'x', { overwrite: false }), 'EEXIST', at('f')],
      [(path) => api.writePrivateFile(path, 'x'), 'ENOTDIR', at('f/g/h')],
      [api.createPrivateDir, 'ENAMETOOLONG', at('x'.repeat(300))],
    ]) {
      const error = await failure(() => call(path))
      expect(error).toMatchObject({ code, path, message: expect.stringContaining(path) })
      expect(error.stack).not.toMatch('/proc/self')
    }
    expect(namesIn(at())).toEqual(['f'])
  })

  test('a message shows control characters as text', async () => {
    const { message } = await failure(() => api.readPrivateFile(dir('a\x1b[2J\n$(id)')))
    expect(message).toContain(String.raw`/a\x1b[2J\x0a$(id)'`)
  })
})

test('the promise and Sync forms agree on any sequence of calls', async () => {
  const calls = {
    dir: (api, path, options) => api.createPrivateDir(path, options),
    reconcile: (api, path, options) => api.reconcileFile(path, options),
    write: (api, path, options) => api.writePrivateFile(path, 'w', options),
    claim: (api, path, options) => api.writePrivateFile(path, 'c', { ...options, overwrite: false }),
    append: async (api, path, options) => finishFile(await api.openPrivateFile(path, 'a', options), 'a'),
    read: (api, path, options) => api.readPrivateFile(path, options),
    loosen: (_, path) => fs.chmodSync(path, 0o775),
  }
  const step = fc.record({
    call: fc.constantFrom(...Object.values(calls)),
    name: fc.constantFrom('a', 'b', 'a/c', 'link'),
    policy: fc.constantFrom(
      ...[{}, { managed: true }, { container: true }, { homeMode: 0o701 }].map((options) => pfs.resolvePolicy(options)),
    ),
    secret: fc.boolean(),
    followSymlinks: fc.boolean(),
  })
  async function play(api, steps) {
    fs.rmSync(at('root'), { recursive: true, force: true })
    link('root/link', 'b')
    const results = []
    for (const { call, name, ...options } of steps) {
      results.push(
        await (async () => call(api, at('root', name), options))().catch(({ code, message }) => ({ code, message })),
      )
    }
    return [results, listing(at('root'))]
  }
  const [[, promise], [, sync]] = forms(pfs)
  await fc.assert(
    fc.asyncProperty(
      fc.array(step, { minLength: 4 }),
      async (steps) => expect(await play(sync, steps)).toEqual(await play(promise, steps)) && true,
    ),
    { seed: 3, numRuns: 60 },
  )
})

needs('linux')('a link to a name that is not UTF-8 is refused, not misread', async () => {
  const target = Buffer.concat([Buffer.from(at('caf')), Buffer.of(0xe9)])
  fs.mkdirSync(target)
  expect(await failure(() => pfs.writePrivateFile(`${link('l', target)}/f`, 'x'))).toMatchObject({
    code: 'ERR_INVALID_PATH',
  })
  expect(namesIn(at())).toHaveLength(2)
})
