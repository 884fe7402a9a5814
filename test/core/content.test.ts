import { spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { Readable } from 'node:stream'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { at, failure, file, forms, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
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
})

test('a source that fails keeps its own error, even while it waits its turn, and the old contents stand', async () => {
  const path = at('f')
  const first = pfs.writePrivateFile(path, 'first')
  const error = await failure(() => pfs.writePrivateFile(path, fs.createReadStream(at('missing'))))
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
    expect(await failure(() => pfs.writePrivateFile(path, data, { signal: AbortSignal.timeout(20) }))).toMatchObject({
      name: 'TimeoutError',
    })
  }
  expect(await failure(() => pfs.writePrivateFile(path, 'x', { signal: AbortSignal.abort() }))).toMatchObject({
    name: 'AbortError',
  })
  expect([node.destroyed, cancelled, textOf(path), namesIn(at())]).toEqual([true, ['web'], 'old', ['f']])
})

test('a stream is let go when another argument is refused', async () => {
  const home = await pfs.openHome({ app: 'acme' })
  const cache = await home.mediaCache('c')
  for (const call of [
    (data) => pfs.writePrivateFile('', data),
    (data) => home.writeFile('../x', data),
    (data) => cache.write(data, { ext: 'png?x=1' }),
  ]) {
    const stream = fs.createReadStream(at('missing'))
    expect([(await failure(() => call(stream))).code, stream.destroyed]).toEqual(['ERR_INVALID_PATH', true])
  }
})

test('a stream that has been used up is refused, rather than emptying the file', async () => {
  const path = file('f')
  const generator = (async function* () {
    yield 'new'
  })()
  await failure(() => pfs.writePrivateFile(path, generator, { overwrite: false }))
  const exited = spawn('echo', ['new'])
  await once(exited, 'close')
  const shared = Readable.from(['a', 'b'])
  const first = pfs.writePrivateFile(file('g'), shared)
  for (const data of [shared, generator, exited.stdout]) {
    const refusal = { code: 'ERR_INVALID_ARGUMENT', message: expect.stringMatching('already') }
    expect(await failure(() => pfs.writePrivateFile(path, data))).toMatchObject(refusal)
  }
  expect({ kept: textOf(path), first: textOf((await first).path) }).toEqual({ kept: 'old', first: 'ab' })
})

test('an iterable that starts afresh can be written again', async () => {
  const again = { [Symbol.asyncIterator]: () => Readable.from(['x'])[Symbol.asyncIterator]() }
  for (const name of ['a', 'b']) expect(textOf((await pfs.writePrivateFile(file(name), again)).path)).toBe('x')
})
