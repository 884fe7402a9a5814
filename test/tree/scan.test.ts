import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import fc from 'fast-check'
import { expect, vi } from 'vitest'
import { auditTree, reconcileTree, resolvePolicy } from '../../src/index.ts'
import { ALICE, BOB, must, runAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, listing, modeOf } from '../rigs/files.ts'
import { bindfs, bindfsIn, mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'
import { brief, build, tree } from '../rigs/trees.ts'

const test = needs()

test('a repair only narrows, a second one changes nothing, and an audit agrees with it', async () => {
  const policies = fc.constantFrom({}, { homeMode: 0o701 }, { homeMode: 0o750 }, { container: true }, { managed: true })
  async function holds(each, options) {
    fs.rmSync(at('t'), { recursive: true, force: true })
    const paths = build('t', each)
    const before = paths.map(modeOf)
    const policy = resolvePolicy(options)
    const first = await reconcileTree(at('t'), { policy })
    const after = paths.map(modeOf)
    expect(after.map((mode, i) => [mode & ~before[i], mode & 0o700])).toEqual(before.map((mode) => [0, mode & 0o700]))
    expect([first.scanned, first.changed]).toEqual([paths.length, after.filter((mode, i) => mode !== before[i]).length])
    expect(await reconcileTree(at('t'), { policy })).toEqual({ ...first, changed: 0 })
    expect(await auditTree(at('t'), { policy })).toEqual({ ...first, changed: 0 })
    if (!policy.managed && !policy.container) expect(first.total).toBe(0)
  }
  await fc.assert(fc.asyncProperty(tree, policies, holds), { seed: 6, numRuns: 80 })
})

test('scripts still run, and links, a store and a sticky directory are left', async () => {
  const script = file('t/run.sh', 0o755, { text: '#!/bin/sh\necho ran' })
  fs.linkSync(file('outside/store'), at('t/dep'))
  link('t/link', at('outside'))
  file('t/drop/f')
  dir('t/drop', 0o1777)
  const before = listing(at('outside'))
  const report = await reconcileTree(at('t'))
  expect(brief(report).sort()).toEqual([
    'dep hard-link shielded',
    'drop open-mode shielded',
    'drop/f open-mode shielded',
  ])
  expect([execFileSync(script).toString(), modeOf(script)]).toEqual(['ran\n', 0o700])
  execFileSync('sh', ['-c', report.findings.find(({ code }) => code === 'hard-link').remedy])
  expect(at('t/dep')).toBePrivate()
  expect(listing(at('outside'))).toEqual(before)
  expect(await failure(() => reconcileTree(at('t/drop')))).toMatchObject({ code: 'ERR_PROTECTED_PATH' })
})

needs('root')("an unreadable directory or another account's file doesn't stop a repair", async () => {
  dir('t', 0o755, 1000)
  dir('t/locked', 0o311, 1000)
  file('t/theirs', 0o644, BOB)
  file('t/mine', 0o644, ALICE)
  const report = await runAs(ALICE, ({ pfs }, dir) => pfs.reconcileTree(dir), at('t'))
  expect(brief(report)).toEqual(['theirs foreign-owner shielded', 'locked unreadable shielded'])
  await reconcileTree(at('t'), { policy: resolvePolicy({ owner: ALICE }) })
  expect([at('t/mine'), at('t/theirs')].map(modeOf)).toEqual([0o600, 0o644])
})

needs('mounts')('another mount is neither entered nor changed, even a bind mount of the same file system', async () => {
  file('outside/f')
  const space = await mounts(
    'mount --bind "$1" "$2"; mount --bind "$1/f" "$3"',
    at('outside'),
    dir('t/a mount'),
    file('t/single'),
  )
  const before = listing(at('outside'))
  const report = await runAs(space, ({ pfs }, dir) => pfs.reconcileTree(dir), at('t'))
  expect([brief(report).sort(), listing(at('outside'))]).toEqual([
    ['a mount open-mode shielded', 'single open-mode shielded'],
    before,
  ])
})

needs('mounts')('a mount that others can enter is said to be unchecked, whatever its name', async () => {
  const space = await mounts(
    String.raw`m=$1/$(printf 'm\351'); mkdir "$m"; mount --bind "$2" "$m"`,
    dir('t', 0o701),
    dir('outside', 0o701),
  )
  file('outside/f')
  const report = await runAs(
    space,
    ({ pfs }, dir) => pfs.reconcileTree(dir, { policy: pfs.resolvePolicy({ homeMode: '0701' }) }),
    at('t'),
  )
  expect([brief(report), modeOf(at('outside/f'))]).toEqual([['m\udce9 unverified by-name'], 0o644])
})

needs('linux')('a repair reads a mode back once for like files of a directory, and again for any other', async () => {
  for (const name of ['a', 'b', 'c']) for (const top of ['t', 't/sub']) file(`${top}/${name}`)
  const [ignored, denied] = [file('t/sub/d', 0o664), file('t/sub/b2')]
  const { chmodSync, statSync } = fs
  const reads = []
  const spies = [
    vi.spyOn(fs, 'chmodSync').mockImplementation((path, mode) => {
      if (path.endsWith('/b2')) throw Object.assign(new Error('EPERM'), { code: 'EPERM' })
      if (!path.endsWith('/d')) chmodSync(path, mode)
    }),
    vi.spyOn(fs, 'statSync').mockImplementation((path, options) => {
      if (/\/[abc]$/.test(path)) reads.push(path)
      return statSync(path, options)
    }),
  ]
  const { changed, findings } = await reconcileTree(at('t')).finally(() => spies.map((spy) => spy.mockRestore()))
  expect({ changed, left: findings.map(({ path }) => path).sort() }).toEqual({ changed: 8, left: [denied, ignored] })
  expect(reads.length).toBeLessThanOrEqual(3)
})

needs('mounts', 'bindfs')('where one mount joins several file systems, a repair reads every mode back', async () => {
  for (const name of 'abcdefgh') file(`pool/${name}`)
  file('ntfs/e')
  const space = await bindfs(at('ntfs'), dir('ignoring'), '--chmod-ignore')
  await must(['mount', '--bind', at('ignoring/e'), at('pool/e')], space)
  await bindfsIn(space, at('pool'), dir('t'))
  const report = await runAs(space, ({ pfs }, top) => pfs.reconcileTree(top), at('t'))
  expect(brief(report)).toEqual(['e open-mode shielded'])
})

test('a directory that is removed and made anew during a repair is passed over', async () => {
  const [sub, { chmodSync }] = [dir('t/sub'), fs]
  const spy = vi.spyOn(fs, 'chmodSync').mockImplementation((path, mode) => {
    if (!path.endsWith('/sub')) return chmodSync(path, mode)
    spy.mockRestore()
    fs.rmdirSync(sub)
    file('t/sub/new', 0o600)
    throw Object.assign(new Error('ENOENT'), { code: 'ENOENT' })
  })
  expect(await reconcileTree(at('t'))).toMatchObject({ ok: true, changed: 1 })
})
