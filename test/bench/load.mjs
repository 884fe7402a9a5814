// npm run test:load. Ten times the usual input must take about ten times as long, in bounded memory and descriptors.

import assert from 'node:assert'
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import os from 'node:os'
import { auditTree, copyPrivate, exportArchive, importArchive, reconcileTree } from '../../dist/index.js'
import { openTree, strain } from './measure.mjs'

process.umask(0o022)
const root = fs.mkdtempSync(`${os.tmpdir()}/load-`)
process.env.HOME = process.env.TMPDIR = root

const firstRates = {}

async function row(name, size, run) {
  // Writing back the input would otherwise be timed too.
  execFileSync('sync')
  const open = () => fs.readdirSync('/dev/fd').length
  const [before, start] = [open(), performance.now()]
  let most = before
  const onProgress = () => {
    most = Math.max(most, open())
  }
  const { stall, memory } = await strain(() => run({ onProgress }))
  const seconds = (performance.now() - start) / 1000
  console.log(`| ${name} | ${seconds.toFixed(1)} | ${stall.toFixed(0)} | ${memory.toFixed(0)} | ${most - before} |`)
  assert(memory < 256 && most - before < 16, `${name} is not bounded`)
  const work = name.replace(/ of .* (entries|MiB).*/, ' $1')
  firstRates[work] ??= seconds / size
  assert(seconds / size < 3 * firstRates[work], `${name} is far from linear`)
}

console.log('| work | seconds | stall ms | MiB | descriptors |\n|---|--:|--:|--:|--:|')
try {
  for (const [entries, width] of [
    [100_000, 100],
    [1_000_000, 100],
    [1_000_000, Number.POSITIVE_INFINITY],
  ]) {
    const tree = openTree(fs, `${root}/tree`, entries, width)
    const label = `${entries.toLocaleString('en')} entries${width > 100 ? ' in one directory' : ''}`
    await row(`audit of ${label}`, entries, async (options) =>
      assert.equal((await auditTree(tree, options)).total, entries),
    )
    await row(`repair of ${label}`, entries, async (options) =>
      assert.equal((await reconcileTree(tree, options)).changed, entries),
    )
    if (width === 100) {
      const [archive, to] = [`${root}/tree.tgz`, `${root}/to`]
      const check = (result) => assert.equal(result.entries, entries)
      await row(`export of ${label}`, entries, (options) =>
        exportArchive(tree, { output: archive, ...options }).then(check),
      )
      await row(`import of ${label}`, entries, (options) =>
        importArchive(archive, to, { fsync: false, ...options }).then(check),
      )
      execFileSync('rm', ['-r', to])
      await row(`copy of ${label}`, entries, (options) =>
        copyPrivate(tree, to, { fsync: false, ...options }).then(check),
      )
      execFileSync('rm', ['-r', to])
    }
    execFileSync('rm', ['-r', tree])
  }
  fs.mkdirSync(`${root}/source`)
  const block = randomBytes(1 << 20)
  let written = 0
  for (const mib of [205, 2048]) {
    for (; written < mib; written++) fs.appendFileSync(`${root}/source/big`, block)
    const output = `${root}/out.tgz`
    await row(`export of ${mib} MiB of random bytes`, mib, (options) =>
      exportArchive(`${root}/source`, { output, ...options }),
    )
    for (const [work, run] of [
      ['import', (options) => importArchive(output, `${root}/to`, options)],
      ['copy', (options) => copyPrivate(`${root}/source`, `${root}/to`, options)],
    ]) {
      await row(`${work} of ${mib} MiB of random bytes`, mib, run)
      execFileSync('cmp', [`${root}/to/big`, `${root}/source/big`])
      execFileSync('rm', ['-r', `${root}/to`])
    }
  }
} finally {
  execFileSync('rm', ['-r', root])
}
