import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import zlib from 'node:zlib'
import fc from 'fast-check'
import * as tar from 'tar'
import { expect } from 'vitest'
import { importArchive, openHome } from '../../src/index.ts'
import { describeTree, reasons, tarOf } from '../rigs/archive.ts'
import { runAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, listing, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const unpack = (bytes, options) =>
  importArchive(file('a.tar', 0o600, { text: bytes }), at('t'), { fsync: false, ...options })
const symlink = (linkpath) => ({ type: 'SymbolicLink', linkpath })
const run =
  (program, ...flags) =>
  (archive) =>
    execFileSync(program, [...flags, archive, '-C', at(), 'src'])

for (const [writer, rigs, write] of [
  ['GNU tar', [], run('tar', '-czf')],
  ['GNU tar, plain and as pax', [], run('tar', '--format=pax', '-cf')],
  ['bsdtar', ['bsdtar'], run('bsdtar', '-czf')],
  ['node-tar', [], (file) => tar.create({ file, gzip: true, cwd: at() }, ['src'])],
]) {
  needs(...rigs)(`what ${writer} writes is imported, with link chains, execute bits and times`, async () => {
    const long = `${'d'.repeat(95)}/${'é'.repeat(60)}/${'n'.repeat(120)}`
    fs.linkSync(file('src/lib/libz.so.1.3', 0o4755), file(`src/${long}`).replace(/n$/, 'm'))
    link('src/lib/libz.so.1', 'libz.so.1.3')
    link('src/lib/libz.so', 'libz.so.1')
    link('src/far', long)
    file(`src/${'p'.repeat(99 - 4)}/f`)
    dir('src/empty')
    const holes = fs.openSync(at('src/holes'), 'w')
    for (const position of [100_000, 1_000_000]) fs.writeSync(holes, 'data', position)
    fs.ftruncateSync(holes, 2_000_000)
    fs.closeSync(holes)
    for (const name of Object.keys(listing(at('src')))) fs.lutimesSync(at('src', name), 1e9, 1e9)
    await write(at('archive'))
    expect((await importArchive(at('archive'), at('t'))).skipped).toEqual([])
    expect(describeTree(at('t'))).toEqual(describeTree(at('src')))
    expect(modeOf(at('t/lib/libz.so'))).toBe(0o700)
  })
}

test('an export of the first format, which has several gzip members, is imported whole', async () => {
  const fixture = 'test/fixtures/export-format-1.bin'
  expect(fs.readFileSync(fixture, 'latin1').split('\x1f\x8b\x08').length).toBeGreaterThan(3)
  expect(await importArchive(fixture, at('t'))).toEqual({ entries: 8, bytes: 1_700_018, skipped: [] })
  expect(textOf(at('t/sessions/big.jsonl'))).toBe('{"text":"hello"}\n'.repeat(100_000))
  expect({
    last: textOf(at('t/zz-last')),
    long: textOf(at(`t/é ${'x'.repeat(120)}`)),
    mode: modeOf(at('t/start')),
  }).toEqual({ last: 'last', long: 'long', mode: 0o700 })
})

test('strip drops leading components, and of two files with one name the later counts', async () => {
  const archive = tarOf(['a/b/f', { text: 'one' }], ['a//b/./f', { text: 'two' }])
  for (const [strip, name] of [
    [0, 'a/b/f'],
    [undefined, 'b/f'],
    [2, 'f'],
  ]) {
    await unpack(archive, { strip })
    expect(textOf(at('t', name))).toBe('two')
  }
  expect(await failure(() => unpack(archive, { strip: 1.5 }))).toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
})

test('special files, links that lead out and our own records are left out, and said to be', async () => {
  const result = await unpack(
    tarOf(
      ['x/d/up', symlink('..')],
      ['x/fifo', { type: 'FIFO' }],
      ['x/absolute', symlink('/etc')],
      ['x/d/out', symlink('../..')],
      ['x/through', symlink('d/up/..')],
      ['x/unknown', symlink('declared/..')],
      ['x/circle', symlink('circle')],
      ['x/.private-fs-secrets'],
      ['x/.private-fs-f.lock/holder/f'],
    ),
  )
  const out = 'outside-link'
  expect(reasons(result)).toEqual({
    fifo: 'special-file',
    absolute: out,
    'd/out': out,
    through: out,
    unknown: out,
    '.private-fs-secrets': 'record',
    '.private-fs-f.lock': 'staged',
  })
  expect({ top: namesIn(at('t')), d: namesIn(at('t/d')), entries: result.entries }).toEqual({
    top: ['circle', 'd'],
    d: ['up'],
    entries: 2,
  })
})

test('an archive that is damaged, cut or hostile is refused, and changes nothing', async () => {
  const good = tarOf(['x/a', { text: 'a'.repeat(2000) }], ['x/b', { text: 'b' }])
  const gzipped = zlib.gzipSync(good)
  dir('outside')
  for (const bytes of [
    '',
    'not an archive',
    good.subarray(0, 1000),
    good.subarray(0, -1024),
    Buffer.from(good).fill(0, 2560, 3072),
    Buffer.from(good).fill(7, 2560, 2561),
    gzipped.subarray(0, -4),
    Buffer.from(gzipped).fill(0, gzipped.length - 8, gzipped.length - 4),
    tarOf(['x/../../outside/f']),
    tarOf([at('outside/f')]),
    tarOf(['swallowed']),
    tarOf(['work/config.json'], ['personal/config.json']),
    tarOf(['x/l', symlink(at('outside'))], ['x/l/f']),
    tarOf(['x/f'], ['x/f/g']),
    tarOf(['x/d/f'], ['x/d']),
    tarOf(['x/hard', { type: 'Link', linkpath: at('a.tar') }]),
    tarOf(['x/hard', { type: 'Link', linkpath: 'x/missing' }]),
  ]) {
    expect(await failure(() => unpack(bytes))).toMatchObject({ code: 'ERR_INVALID_ARCHIVE', path: at('a.tar') })
    expect(Object.keys(listing(at()))).toEqual(['', 'a.tar', 'outside'])
  }
})

test('any mutation of an archive gives a clean error or a tree inside the directory', async () => {
  const good = tarOf(
    ['x/d/', { type: 'Directory' }],
    ['x/d/f', { text: 'text' }],
    [`x/${'n'.repeat(200)}`],
    ['x/l', symlink('./d')],
    ['x/h', { type: 'Link', linkpath: 'x/d/f' }],
  )
  const offset = fc
    .tuple(fc.nat(6), fc.constantFrom(0, 1, 2, 3, 100, 124, 130, 134, 136, 156, 157, 158, 257, 345))
    .map(([block, field]) => 512 * block + field)
  const edit = fc.tuple(
    offset,
    fc.constantFrom('../', '/', '\0', '\xff', '\x80', '7', '1', '2', '5', 'x', 'L', 'K', 'g', 'S', '.', ' ', '999 '),
  )
  const outcomes = new Set()
  for (const [edits, mendSums] of fc.sample(fc.tuple(fc.array(edit, { minLength: 1, maxLength: 3 }), fc.nat(4)), {
    seed: 15,
    numRuns: 500,
  })) {
    const bytes = Buffer.from(good)
    for (const [start, text] of edits) {
      bytes.write(text, start, 'latin1')
      const block = bytes.subarray(start - (start % 512)).subarray(0, 512)
      if (mendSums && block.includes('ustar'))
        block.write(
          `${block
            .fill(32, 148, 156)
            .reduce((sum, byte) => sum + byte)
            .toString(8)
            .padStart(6, '0')}\0`,
          148,
        )
    }
    const code = await unpack(bytes).then(
      () => 'imported',
      (error) => error.code ?? error,
    )
    outcomes.add(code)
    expect(namesIn(at())).toEqual(code === 'imported' ? ['a.tar', 't'] : ['a.tar'])
    const links =
      code === 'imported'
        ? execFileSync('find', [at('t'), '-type', 'l', '-exec', 'realpath', '-m', '{}', '+'], { encoding: 'latin1' })
        : ''
    expect(links.split('\n').filter((path) => path && !`${path}/`.startsWith(at('t/')))).toEqual([])
    fs.rmSync(at('t'), { recursive: true, force: true })
  }
  outcomes.delete('ERR_TOO_LARGE')
  expect([...outcomes].sort()).toEqual(['ERR_INVALID_ARCHIVE', 'imported'])
})

test('a small archive that unpacks past a limit is refused before it is written, in little memory', async () => {
  const zeros = zlib.gzipSync(Buffer.alloc(1 << 20))
  const huge = Buffer.concat([
    zlib.gzipSync(tarOf(['x/f', { size: 17 * 2 ** 30 }]).subarray(0, -1024)),
    ...Array(2000).fill(zeros),
  ])
  const copies = tarOf(['x/f', { text: 'x'.repeat(600) }], ['x/g', { type: 'Link', linkpath: 'x/f' }])
  const many = Buffer.concat(
    Array(300).fill(zlib.gzipSync(tarOf(...Array(1000).fill(['x/d/', { type: 'Directory' }])).subarray(0, -1024))),
  )
  const cases = [
    [huge, {}],
    [copies, { maxBytes: 1000 }],
    [many, { maxEntries: 1000 }],
    [tarOf([`x/${'d/'.repeat(200)}f`]), { maxEntries: 100 }],
  ]
  const files = cases.map(([text, options], i) => [file(`${i}`, 0o600, { text }), options])
  const codes = await runAs(
    { flags: ['--max-old-space-size=32'], prefix: process.platform === 'linux' ? ['prlimit', '--fsize=100000'] : [] },
    ({ pfs, attempt }, files, target) =>
      Promise.all(
        files.map(async ([path, options]) => (await attempt(() => pfs.importArchive(path, target, options))).code),
      ),
    files,
    at('t'),
  )
  expect({ codes, names: namesIn(at()) }).toEqual({
    codes: Array(4).fill('ERR_TOO_LARGE'),
    names: ['0', '1', '2', '3'],
  })
})

test('no link of one archive lets the next write outside, or stands at a declared name', async () => {
  const home = await openHome({ app: 'acme', dir: at('a/h'), secrets: ['q'] })
  const links = [
    ['x/l', symlink('d/e')],
    ['x/q', symlink('d')],
    ['x/r', symlink('l/../..')],
  ]
  const { skipped } = await home.importArchive(file('a.tar', 0o600, { text: tarOf(['x/d/e/f'], ...links) }))
  expect(skipped).toEqual(['q', 'r'].map((path) => ({ path, reason: 'outside-link' })))
})
