// What an import and a copy share.

import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { describeTree } from '../rigs/archive.ts'
import { ALICE, BOB, runAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, listing, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { staying } from '../rigs/holder.ts'
import { needs } from '../rigs/needs.ts'
import { rows } from '../rigs/table.ts'

const test = needs('linux')

const WAYS = {
  async import(source, target, options) {
    const { path } = await pfs.exportArchive(source, { output: at('a.tgz'), fsync: false })
    return pfs.importArchive(path, target, options)
  },
  copy: pfs.copyPrivate,
}

const oddName = fc.constantFrom(
  'a',
  'B',
  '-rf',
  ' x ',
  'é 日本',
  'new\nline',
  'back\\slash',
  '*',
  'caf\udce9',
  'l'.repeat(99),
  'm'.repeat(255),
  '...',
)
const time = fc.constantFrom(0, 1, 1_700_000_000, 2 ** 31 + 5, -86_400)
const { tree } = fc.letrec((tie) => ({
  tree: fc.uniqueArray(
    fc.record({
      name: oddName,
      time,
      node: fc.oneof(
        { maxDepth: 3 },
        fc.record({
          size: fc.constantFrom(0, 1, 511, 512, 70_000),
          mode: fc.constantFrom(0o600, 0o644, 0o755, 0o4755),
        }),
        fc.constantFrom('link', 'hard link'),
        tie('tree'),
      ),
    }),
    { selector: ({ name }) => name, maxLength: 6, size: 'max' },
  ),
}))

const bytes = (text) =>
  Buffer.concat([...text].map((char) => (char === '\udce9' ? Buffer.of(0xe9) : Buffer.from(char))))

/** Each link leads to the entry before it, so that several in a row make a chain. */
function build(root, entries) {
  fs.mkdirSync(bytes(root))
  let [previous, lastFile] = ['.', undefined]
  for (const { name, time, node } of entries) {
    const path = `${root}/${name}`
    if (Array.isArray(node)) build(path, node)
    else if (node === 'hard link' && lastFile) fs.linkSync(bytes(lastFile), bytes(path))
    else if (typeof node === 'string') fs.symlinkSync(previous, bytes(path))
    else {
      fs.writeFileSync(bytes(path), Buffer.alloc(node.size, name), { mode: node.mode })
      lastFile = path
    }
    fs.lutimesSync(bytes(path), new Date(time * 1000), new Date(time * 1000))
    if (name.isWellFormed()) previous = name
  }
}

function modesIn(path, found = new Set()) {
  const stat = fs.lstatSync(path)
  if (!stat.isSymbolicLink()) found.add(`${stat.isDirectory() ? 'dir' : 'file'} ${(stat.mode & 0o7777).toString(8)}`)
  if (stat.isDirectory())
    for (const name of fs.readdirSync(path, 'buffer'))
      modesIn(Buffer.concat([Buffer.from(path), Buffer.from('/'), name]), found)
  return found
}

for (const [way, transfer] of Object.entries(WAYS)) {
  test(`random trees come back the same through ${way}, with the modes of each policy from creation`, async () => {
    const policies = Object.values(rows(0o007))
    let total = 0
    for (const [i, entries] of fc.sample(tree, { seed: 14, numRuns: 40 }).entries()) {
      const { options, newDir, newFile } = policies[i % policies.length]
      build(at(`s${i}`), entries)
      const run = () => transfer(at(`s${i}`), at(`t${i}/deep`), { policy: pfs.resolvePolicy(options), fsync: i < 5 })
      const result = await withUmask(newDir === 0o701 ? 0 : 0o007, () => withoutChmod(run))
      const expected = describeTree(at(`s${i}`))
      expect(describeTree(at(`t${i}/deep`))).toEqual(expected)
      expect(result).toMatchObject({ entries: Object.keys(expected).length + 1, skipped: [] })
      const allowed = [
        `dir ${newDir.toString(8)}`,
        `file ${newFile.toString(8)}`,
        `file ${(newFile | ((newFile >> 2) & 0o111)).toString(8)}`,
      ]
      expect(allowed).toEqual(expect.arrayContaining([...modesIn(at(`t${i}`))]))
      total += result.entries
    }
    expect(total).toBeGreaterThan(200)
    expect(namesIn(at()).filter((name) => name.startsWith('.'))).toEqual([])
  })

  needs('root')(`no second account can read a byte at any moment of ${way}`, async () => {
    for (let i = 0; i < 300; i++) file(`closed/src/d${i % 10}/f${i}`, 0o644, { text: 'hunter2' })
    dir('closed', 0o700)
    function spy({ fs }, root) {
      function look(path) {
        try {
          if (fs.statSync(path).isDirectory()) for (const name of fs.readdirSync(path)) look(`${path}/${name}`)
          else if (fs.readFileSync(path, 'utf8').includes('hunter2')) console.log('seen')
        } catch {}
      }
      setInterval(() => look(root))
    }
    const { output } = await staying(BOB, spy, dir('open'))
    for (const [i, options] of [{}, { homeMode: '0755' }, { container: true }, { skipChmod: true }].entries()) {
      await withUmask(0, () => transfer(at('closed/src'), at(`open/${i}`), { policy: pfs.resolvePolicy(options) }))
    }
    expect(output.stdout).not.toMatch('seen')
    file('open/bare', 0o644, { text: 'hunter2' })
    await expect.poll(() => output.stdout, { timeout: 30_000 }).toMatch('seen')
  })

  test(`${way} merges, and what is in the way stops it before anything moves`, async () => {
    for (const name of ['src/a', 'src/d/new', 'src/d/z']) file(name, 0o644, { text: 'new' })
    file('outside/z')
    for (const [code, options, obstruct] of [
      ['EEXIST', {}, () => file('t/d/z')],
      ['EEXIST', {}, () => link('t/d/z', at('outside/z'))],
      ['ERR_WRONG_TYPE', { overwrite: true }, () => dir('t/d/z')],
      ['ERR_WRONG_TYPE', { overwrite: true }, () => file('t/d')],
      ['ERR_SYMLINK', { overwrite: true }, () => link('t/d', at('outside'))],
      [20, { signal: AbortSignal.abort() }, () => dir('t')],
    ]) {
      fs.rmSync(at('t'), { recursive: true, force: true })
      obstruct()
      const before = listing(at('t'))
      expect(await failure(() => transfer(at('src'), at('t'), options))).toMatchObject({ code })
      expect(listing(at('t'))).toEqual(before)
    }
    link('t/d/z', at('outside/z'))
    for (const name of ['t/a', 't/d/kept']) file(name)
    await transfer(at('src'), at('t'), { overwrite: true })
    const texts = ['t/a', 't/d/new', 't/d/z', 't/d/kept', 'outside/z'].map((name) => textOf(at(name)))
    expect({ texts, modes: ['t', 't/d', 't/a'].map((name) => modeOf(at(name))) }).toEqual({
      texts: ['new', 'new', 'new', 'old', 'old'],
      modes: [0o700, 0o700, 0o600],
    })
  })

  needs('root')(`what root brings in by ${way} is the account's, links too`, async () => {
    file('src/d/f')
    link('src/l', 'd/f')
    dir('t', 0o700, 1000)
    await transfer(at('src'), at('t'), { policy: pfs.resolvePolicy({ owner: { uid: 1000, gid: 1000 } }) })
    expect(new Set(Object.values(listing(at('t'))).map((each) => each.split(' ')[1]))).toEqual(new Set(['1000:1000']))
    expect(await runAs(ALICE, ({ fs }, path) => fs.readFileSync(path, 'utf8'), at('t/l'))).toBe('old')
  })
}
