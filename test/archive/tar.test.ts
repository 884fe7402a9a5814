import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import * as tar from 'tar'
import { expect } from 'vitest'
import { pack } from '../rigs/archive.ts'
import { runAs } from '../rigs/child.ts'
import { at, dir, file, link, modeOf, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const PYTHON = 'import sys, tarfile; tarfile.open(sys.argv[1], "r|gz").extractall()'
const LONG = `${'long-'.repeat(40)}/é 日本\n.txt`

for (const [reader, rigs, extract] of [
  ['GNU tar', [], (file, cwd) => execFileSync('tar', ['-xzpf', file], { cwd })],
  ['bsdtar', ['bsdtar'], (file, cwd) => execFileSync('bsdtar', ['-xpf', file], { cwd })],
  ["Python's streaming reader", ['python3'], (file, cwd) => execFileSync('python3', ['-c', PYTHON, file], { cwd })],
  [
    'DecompressionStream',
    [],
    async (file, cwd) => {
      const stream = new Blob([fs.readFileSync(file)]).stream().pipeThrough(new DecompressionStream('gzip'))
      execFileSync('tar', ['-xp'], { cwd, input: Buffer.from(await new Response(stream).arrayBuffer()) })
    },
  ],
  ['node-tar', [], (file, cwd) => tar.extract({ file, cwd, strict: true })],
]) {
  needs(...rigs)(`an archive is read by ${reader}`, async () => {
    const big = randomBytes(3_000_001)
    file('src/big', 0o644, { text: big })
    file('src/run.sh', 0o755)
    file('src/empty', 0o444, { text: '' })
    link('src/link', file(`src/${LONG}`))
    const result = await pack({ name: 'work' })
    await extract(result.path, dir('x'))
    expect(fs.readFileSync(at('x/work/big')).equals(big)).toBe(true)
    expect([fs.readlinkSync(at('x/work/link')), textOf(at('x/work/link'))]).toEqual([LONG, 'old'])
    expect(['', 'big', 'run.sh', 'empty'].map((name) => modeOf(at('x/work', name)))).toEqual([
      0o700, 0o600, 0o700, 0o600,
    ])
    expect(result).toMatchObject({ entries: 7, bytes: big.length + 6, skipped: [] })
  })
}

needs('linux')('an archive keeps a name that is not UTF-8', async () => {
  const name = (root) => Buffer.concat([Buffer.from(`${root}/caf`), Buffer.of(0xe9)])
  fs.writeFileSync(name(dir('src')), 'latin')
  execFileSync('tar', ['-xf', (await pack()).path, '-C', dir('x')])
  expect(textOf(name(at('x/src')))).toBe('latin')
})

needs('mounts')("a time that JavaScript can't hold as a date still gives a valid header", async () => {
  const space = await mounts(
    'mount -t tmpfs none "$1"; touch -d @99999999999999 "$1/late"; touch -d @-99999999999999 "$1/early"',
    dir('src'),
  )
  await runAs(space, ({ pfs }, source, output) => pfs.exportArchive(source, { output }), at('src'), at('a.tgz'))
  expect(execFileSync('tar', ['-tf', at('a.tgz')], { encoding: 'utf8' })).toBe('src/\nsrc/early\nsrc/late\n')
})
