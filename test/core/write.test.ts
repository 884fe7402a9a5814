import fs from 'node:fs'
import { Readable } from 'node:stream'
import { expect } from 'vitest'
import { openHome, openPrivateFile, writePrivateFile, writeSharedFile } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { ROOT, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, eventually, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { lease } from '../rigs/lease.ts'
import { needs } from '../rigs/needs.ts'
import { ROUTES, takeRoute } from '../rigs/routes.ts'

const test = needs()

test('takes Node streams, web streams and async iterables, staged in a private sibling', async () => {
  const path = file('f')
  async function* pieces() {
    yield 'a'
    const [staged] = namesIn(at())
    expect(staged).toMatch(/^\.private-fs-\w+\.tmp$/)
    expect(at(staged)).toHaveMode(0o600)
    yield Buffer.from('b')
  }
  for (const data of [pieces(), Readable.from(['a', 'b']), new Response('ab').body]) {
    fs.writeFileSync(path, 'old')
    await writePrivateFile(path, data)
    expect([textOf(path), namesIn(at())]).toEqual(['ab', ['f']])
  }
})

test('a source that fails keeps its own error, even while it waits its turn, and the old contents stand', async () => {
  const path = at('f')
  const first = writePrivateFile(path, 'first')
  const error = await failure(() => writePrivateFile(path, fs.createReadStream(at('missing'))))
  await first
  expect(error).toMatchObject({ code: 'ENOENT', path: at('missing') })
  expect([textOf(path), namesIn(at())]).toEqual(['first', ['f']])
})

test('an abort stops a stalled source and lets go of it', async () => {
  const path = file('f')
  const cancelled = []
  const node = new Readable({ read() {} })
  const web = new ReadableStream({ cancel: () => void cancelled.push('web') })
  const never = (async function* () {
    yield await new Promise(() => {})
  })()
  for (const data of [node, web, never]) {
    expect(await failure(() => writePrivateFile(path, data, { signal: AbortSignal.timeout(20) }))).toMatchObject({
      name: 'TimeoutError',
    })
  }
  expect(await failure(() => writePrivateFile(path, 'x', { signal: AbortSignal.abort() }))).toMatchObject({
    name: 'AbortError',
  })
  expect([node.destroyed, cancelled, textOf(path), namesIn(at())]).toEqual([true, ['web'], 'old', ['f']])
})

test('calls on one path land in call order, whatever their size and whether or not one fails', async () => {
  const results = await Promise.allSettled([
    writePrivateFile(at('f'), Buffer.alloc(8 << 20)),
    writePrivateFile(at('f'), 'refused', { overwrite: false }),
    writeSharedFile(at('f'), 'shared'),
    writePrivateFile(at('f'), 'last', { fsync: false }),
  ])
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'fulfilled'])
  expect(textOf(at('f'))).toBe('last')
})

test('with overwrite: false, exactly one of several racing processes wins each name', async () => {
  const racer = (id) =>
    runAs(
      ROOT,
      async ({ pfs, attempt }, root, id, when) => {
        await new Promise((resolve) => setTimeout(resolve, when - Date.now()))
        const codes = []
        for (let i = 0; i < 200; i++)
          codes.push(
            (await attempt(() => pfs.writePrivateFile(`${root}/d${i}/f`, id, { overwrite: false, fsync: false })))
              .code ?? id,
          )
        return codes
      },
      at(),
      id,
      Date.now() + 400,
    )
  const results = await Promise.all(['a', 'b', 'c'].map(racer))
  for (let i = 0; i < 200; i++) {
    expect(results.map((codes) => codes[i]).sort()).toEqual(['EEXIST', 'EEXIST', textOf(at(`d${i}/f`))])
    expect(namesIn(at(`d${i}`))).toEqual(['f'])
  }
})

test('callers that race to create one file all succeed', async () => {
  const handles = await Promise.all(Array.from({ length: 50 }, () => openPrivateFile(at('a/b/log'), 'a')))
  await Promise.all(handles.map((handle) => handle.write('x').then(() => handle.close())))
  expect(textOf(at('a/b/log'))).toHaveLength(50)
  expect(at('a')).toBePrivateTree()
})

test('a deleted working directory is an error, not a hang', async () => {
  const result = await tryAs(
    ROOT,
    ({ pfs, fs }, gone) => {
      process.chdir(gone)
      fs.rmdirSync(gone)
      return pfs.createPrivateDir('a/b')
    },
    dir('gone'),
  )
  expect(result.code).toBe('ENOENT')
})

test('writeSharedFile keeps the mode, follows links, leaves a new file to the umask and its options alone', async () => {
  const options = Object.freeze({ encoding: 'hex' })
  await withUmask(0o077, () => writeSharedFile(link('l', file('kept', 0o464)), '6869', options))
  await withUmask(0o002, () => writeSharedFile(link('dangling', 'new'), Buffer.from('x'), options))
  expect([textOf(at('kept')), namesIn(at())]).toEqual(['hi', ['dangling', 'kept', 'l', 'new']])
  expect(at('kept')).toHaveMode(0o464)
  expect(at('new')).toHaveMode(0o664)
  expect(await failure(() => writeSharedFile(at('no/such'), 'x'))).toMatchObject({
    code: 'ENOENT',
    path: at('no/such'),
  })
  expect(await failure(() => writeSharedFile(dir('d'), 'x'))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
})

test('an abort ends the wait behind a stalled write, and later writes keep their order', async () => {
  const stalled = new Readable({ read() {} })
  const first = writePrivateFile(at('f'), stalled)
  expect(await failure(() => writePrivateFile(at('f'), 'aborted', { signal: AbortSignal.timeout(20) }))).toMatchObject({
    name: 'TimeoutError',
  })
  const last = writePrivateFile(at('f'), 'last')
  stalled.push(null)
  await Promise.all([first, last])
  expect(textOf(at('f'))).toBe('last')
})

test('a stream is let go when another argument is refused', async () => {
  const home = await openHome({ app: 'acme' })
  const cache = await home.mediaCache('c')
  for (const call of [
    (data) => writePrivateFile('', data),
    (data) => home.writeFile('../x', data),
    (data) => cache.write(data, { ext: 'png?x=1' }),
  ]) {
    const stream = fs.createReadStream(at('missing'))
    expect([(await failure(() => call(stream))).code, stream.destroyed]).toEqual(['ERR_INVALID_PATH', true])
  }
})

for (const route of ROUTES) {
  needs('linux', 'perl')(`an open ${route} waits for a file server's lease`, async () => {
    takeRoute(route)
    const path = file('f')
    const server = await lease(path)
    const reading = runAs(ROOT, ({ pfs }, path) => pfs.readPrivateFileSync(path, { encoding: 'utf8' }), path)
    await server.asked()
    server.giveBack()
    expect(await reading).toBe('old')
  })
}

needs('linux')("writeSharedFile stages under a name that can't be predicted, at any umask", async () => {
  const path = file('f')
  const names = []
  for (const umask of [0o022, 0o277]) {
    const watcher = fs.watch(at(), (_, name) => names.push(name))
    await withUmask(umask, () => writeSharedFile(path, `${umask}`))
    await eventually(() => names.includes('f'))
    watcher.close()
    expect(names.splice(0).filter((name) => !/^(f|\.private-fs-\w{32}\.tmp(\.\d+)?)$/.test(name))).toEqual([])
    expect([textOf(path), modeOf(path)]).toEqual([`${umask}`, 0o644])
  }
})
