import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import { expect } from 'vitest'
import { openHome } from '../../src/index.ts'
import { members, pack, reasons } from '../rigs/archive.ts'
import { ALICE, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, namesIn } from '../rigs/files.ts'
import { staying } from '../rigs/holder.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

needs('root')('an export by root for an account holds nothing that is closed to that account', async () => {
  dir('h', 0o700, 1000)
  link('h/public', dir('www', 0o755, 33))
  link('h/data', dir('system'))
  const closed = [file('system/key', 0o600), file('h/roots', 0o600)]
  const home = await openHome({ app: 'acme', dir: at('h'), shared: ['public', 'data'] })
  for (const [i, exclude] of [['roots'], ['data/key']].entries()) {
    expect(await failure(() => home.exportArchive({ exclude }))).toMatchObject({
      code: 'ERR_FOREIGN_OWNER',
      path: closed[i],
    })
  }
  expect(reasons(await home.exportArchive({ exclude: ['roots', 'data/key'] }))).toMatchObject({
    public: 'outside-link',
  })
})

test('an export survives files that vanish, grow or shrink', async () => {
  const big = file('src/big', 0o644, { text: randomBytes(16 << 20) })
  file('src/gone')
  const exclude = (name) => name === 'gone' && Boolean(fs.rmSync(at('src/gone')))
  for (const [size, expected] of [
    [20 << 20, { gone: 'vanished' }],
    [1, { big: 'truncated' }],
  ]) {
    const resize = (name) => exclude(name) || (name === 'big' && !setImmediate(() => fs.truncateSync(big, size)))
    const result = await pack({ exclude: resize })
    expect(reasons(result)).toEqual(expected)
    expect(execFileSync('tar', ['-tf', result.path], { encoding: 'utf8' })).toBe('src/\nsrc/big\n')
  }
})

needs('root')('an export fails, naming the file, rather than leave out one that it may not read', async () => {
  const path = file('src/roots', 0o600)
  const result = await tryAs(
    ALICE,
    ({ pfs }, source, output) => pfs.exportArchive(source, { output }),
    at('src'),
    `${dir('out', 0o700, 1000)}/a.tgz`,
  )
  expect([result.code, result.path, namesIn(at('out'))]).toEqual(['EACCES', path, []])
})

test('every file that was listed and then went is said to have vanished', async () => {
  const names = Array.from({ length: 500 }, (_, i) => `${i}`).sort()
  for (const name of names) file(`src/${name}`)
  file('src/z/inner')
  const gone = [...names.slice(100), 'z']
  const exclude = (name) =>
    name === '0' && gone.every((each) => fs.rmSync(at('src', each), { recursive: true }) ?? true) && false
  const result = await pack({ exclude })
  expect({ entries: result.entries, skipped: reasons(result) }).toEqual({
    entries: 101,
    skipped: Object.fromEntries(gone.map((name) => [name, 'vanished'])),
  })
})

test('while another process rewrites, renames and deletes files, every file that is there throughout is exported', async () => {
  const stable = Array.from({ length: 300 }, (_, i) => `d${i % 3}/stable${i}`)
  for (const name of stable) file(`src/${name}`)
  const churn = ({ fs }, root) =>
    void setImmediate(() => {
      for (let i = 0; ; i++) {
        const dir = `${root}/d${i % 3}`
        fs.writeFileSync(`${dir}/new`, 'new')
        fs.renameSync(`${dir}/new`, `${dir}/stable${i % 300}`)
        fs.writeFileSync(`${dir}/stable${(i + 3) % 300}`, 'in place')
        fs.mkdirSync(`${dir}/passing/a`, { recursive: true })
        fs.renameSync(`${dir}/passing`, `${dir}/renamed`)
        fs.rmSync(`${dir}/renamed`, { recursive: true })
      }
    })
  await staying({}, churn, at('src'))
  for (let round = 0; round < 15; round++) {
    const found = members((await pack({ fsync: false })).path)
    expect(stable.filter((name) => !(`src/${name}` in found))).toEqual([])
  }
})
