// A second account swaps links and directories in a world-writable parent, and reads whatever it can.

import fs from 'node:fs'
import { expect } from 'vitest'
import { ALICE, BOB, program, ROOT, runAs, start } from '../rigs/child.ts'
import { at, dir, eventually, file, listing, textOf } from '../rigs/files.ts'
import { withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

function rival({ fs }, arena, outside) {
  const quietly = (call) => {
    try {
      return call()
    } catch {}
  }
  let seen = 0
  let swaps = 0
  function readAll(dir) {
    for (const name of quietly(() => fs.readdirSync(dir).filter((each) => !each.startsWith('old'))) ?? []) {
      if (quietly(() => fs.readFileSync(`${dir}/${name}`, 'utf8'))?.includes('SECRET')) seen++
    }
  }
  console.log('ready')
  for (let round = 0; !fs.existsSync(`${arena}/../stop`); round++) {
    for (const [name, target] of [
      ['d', outside],
      ['f', `${outside}/f`],
      ['tree/d', outside],
    ]) {
      const path = `${arena}/${name}`
      quietly(() => fs.renameSync(path, `${path}.aside`))
      if (quietly(() => fs.symlinkSync(target, path) ?? true)) swaps++
      readAll(arena)
      if (quietly(() => fs.lstatSync(path).isSymbolicLink())) quietly(() => fs.unlinkSync(path))
      if (name === 'd' && round % 8 === 0) quietly(() => fs.mkdirSync(path, 0o777))
      else if (name === 'd' && round % 8 === 2) quietly(() => fs.renameSync(`${path}.aside`, `${arena}/old${round}`))
      else quietly(() => fs.renameSync(`${path}.aside`, path))
      readAll(`${arena}/d`)
    }
  }
  return { seen, swaps }
}

async function careful({ pfs, fs, attempt }, arena, owner) {
  const policy = pfs.resolvePolicy({ owner })
  const options = { policy, followSymlinks: true }
  // These descriptors let each round reopen the entries, so that there is always something to narrow.
  const held = ['tree', 'tree/d', 'tree/d/f'].map((name) => fs.openSync(`${arena}/../held/${name}`))
  fs.renameSync(`${arena}/../held/tree`, `${arena}/tree`)
  const append = (path) => {
    const fd = pfs.openPrivateFileSync(path, 'w', options)
    fs.writeSync(fd, 'SECRET')
    fs.closeSync(fd)
  }
  const operations = [
    () => pfs.writePrivateFile(`${arena}/f`, 'SECRET', { ...options, fsync: false }),
    () => pfs.writePrivateFileSync(`${arena}/d/f`, 'SECRET', { ...options, fsync: false }),
    () => pfs.createPrivateDir(`${arena}/d`, options),
    () => append(`${arena}/f`),
    () => append(`${arena}/d/f`),
    () => pfs.reconcileFile(`${arena}/d/f`, options),
    () => pfs.reconcileFile(`${arena}/tree/d/f`, options),
    () => pfs.reconcileDir(`${arena}/tree/d`, options),
    () => pfs.createPrivateDir(`${arena}/d/sub`, options),
    () => pfs.reconcileTree(`${arena}/tree`, { policy }),
  ]
  const done = operations.map(() => 0)
  for (let i = 0; i < 10_000; i++) {
    for (const fd of held) fs.fchmodSync(fd, 0o777)
    if (!(await attempt(operations[i % operations.length])).code) done[i % operations.length]++
  }
  return done
}

function naive({ fs }, arena) {
  for (let i = 0; i < 10_000; i++) {
    try {
      const path = `${arena}/${i % 2 ? 'f' : 'g'}`
      fs.rmSync(path, { force: true })
      fs.writeFileSync(path, 'SECRET')
      fs.chmodSync(path, 0o600)
    } catch {}
  }
}

async function race(account, victim, ...args) {
  const uid = account.uid ?? 0
  for (const name of ['held', 'held/tree', 'held/tree/d', 'outside']) dir(name, 0o755, uid)
  for (const name of ['held/tree/d/f', 'outside/f']) file(name, 0o644, { uid })
  const before = [listing(at('outside')), 'old']
  const { output, done } = start(program(rival, [dir('arena', 0o777), at('outside')], { umask: 0 }), BOB)
  await eventually(() => output.stdout)
  const succeeded = await runAs(account, victim, at('arena'), ...args)
  fs.writeFileSync(at('stop'), '')
  const { seen, swaps } = JSON.parse((await done).stdout.split('\n')[1]).value
  expect(swaps).toBeGreaterThan(10)
  return { seen, succeeded, before, after: [listing(at('outside')), textOf(at('outside/f'))] }
}

for (const [title, rig, account, ...args] of [
  ['an ordinary account', 'root', async () => ALICE],
  ['root', 'root', async () => ROOT],
  ['root acting for an account', 'root', async () => ROOT, ALICE],
  ['an ordinary account without /proc', 'mounts', async () => ({ ...ALICE, ...(await withoutProc()) })],
]) {
  needs(rig)(`10,000 operations by ${title} leak no byte and change nothing outside`, async () => {
    const { seen, succeeded, before, after } = await race(await account(), careful, ...args)
    expect([seen, after]).toEqual([0, before])
    // Without /proc most of these paths are refused outright.
    expect(succeeded.filter(Boolean).length).toBeGreaterThanOrEqual(rig === 'mounts' ? 2 : 10)
  })
}

needs('root')('the same rig catches a write followed by a chmod', async () => {
  const { seen, before, after } = await race(ALICE, naive)
  expect(seen > 0 || JSON.stringify(before) !== JSON.stringify(after)).toBe(true)
})
