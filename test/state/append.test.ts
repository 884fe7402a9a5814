import { Readable } from 'node:stream'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { exec, program, ROOT, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, forms, link, modeOf, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (form, api) => {
  test('a new file is private, an old one is narrowed first, and a link is refused', async () => {
    expect(await api.appendPrivateFile(at('d/new'), '6869', 'hex')).toMatchObject({ action: 'created', mode: 0o600 })
    const home = new Map(forms(await pfs.openHome({ app: 'acme', dir: at('d') }))).get(form)
    expect(await home.appendFile(file('d/old'), Buffer.from('er'))).toMatchObject({ action: 'changed', mode: 0o600 })
    expect(await failure(() => api.appendPrivateFile(link('l', 'd/old'), 'x'))).toMatchObject({ code: 'ERR_SYMLINK' })
    expect([textOf(at('d/new')), textOf(at('d/old'))]).toEqual(['hi', 'older'])
  })
})

test('1,000 appends that are not awaited land in call order, among writes and whatever their size', async () => {
  const lines = Array.from({ length: 1000 }, (_, i) => `${i}`.padEnd(i % 50 === 0 ? 100_000 : 9))
  const buffer = Buffer.alloc(100_000)
  void pfs.writePrivateFile(at('f'), Readable.from(['head']))
  await Promise.all(
    lines.map((line, i) =>
      pfs.appendPrivateFile(at('f'), buffer.fill(line).subarray(0, line.length), { fsync: i % 100 === 0 }),
    ),
  )
  expect(textOf(at('f')) === `head${lines.join('')}`).toBe(true)
})

test('a Sync append survives an earlier write that has yet to land, and a Sync write replaces earlier appends', async () => {
  const earlier = [pfs.writePrivateFile(file('f', 0o600), 'one'), pfs.writePrivateFile(at('f'), 'two')]
  pfs.appendPrivateFileSync(at('f'), '!')
  expect(textOf(at('f'))).toBe('old!')
  await Promise.all(earlier)
  expect(textOf(at('f'))).toBe('two!')

  const replaced = [pfs.writePrivateFile(at('f'), 'three'), pfs.appendPrivateFile(at('f'), '?')]
  pfs.writePrivateFileSync(at('f'), 'last')
  await Promise.all(replaced)
  expect(textOf(at('f'))).toBe('last')
})

test('appends from several processes are never split or mixed', async () => {
  async function write({ pfs }, path, mark, when) {
    await new Promise((resolve) => setTimeout(resolve, when - Date.now()))
    for (let i = 0; i < 60; i++)
      await pfs[i % 2 ? 'appendPrivateFile' : 'appendPrivateFileSync'](
        path,
        `${mark.repeat(i % 10 ? 5000 : 700_000)}\n`,
      )
  }
  const when = Date.now() + 500
  await Promise.all([...'abcd'].map((mark) => runAs(ROOT, write, at('d/log'), mark, when)))
  const lines = textOf(at('d/log')).trim().split('\n')
  expect({ count: lines.length, mixed: lines.filter((line) => line !== line[0].repeat(line.length)).length }).toEqual({
    count: 240,
    mixed: 0,
  })
  expect(modeOf(at('d/log'))).toBe(0o600)
})

needs('mounts')('an append that a full disk cuts short says so', async () => {
  const space = await mounts('mount -t tmpfs -o size=64k,mode=700 none "$1"', dir('small'))
  expect(
    await tryAs(space, ({ pfs }, path) => pfs.appendPrivateFile(path, 'x'.repeat(100_000)), at('small/f')),
  ).toMatchObject({
    code: 'ENOSPC',
    path: at('small/f'),
    message: expect.stringMatching('cut after 65536 of 100000 bytes'),
  })
})

needs('strace')('only an append with fsync is flushed, with the names that it made', async () => {
  const appends = async ({ pfs }, root) => {
    await pfs.appendPrivateFile(`${root}/plain`, 'x')
    await pfs.appendPrivateFile(`${root}/d/f`, 'x', { fsync: true })
  }
  await exec(['strace', '-fy', '-o', at('log'), '-e', 'trace=fsync', ...program(appends, [dir('root')])])
  expect(textOf(at('log')).match(/(?<=fsync\(\d+<)[^>]+/g)).toEqual(['d/f', 'd', ''].map((name) => at('root', name)))
})
