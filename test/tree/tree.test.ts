import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import fc from 'fast-check'
import { expect } from 'vitest'
import { auditTree, reconcileTree, resolvePolicy } from '../../src/index.ts'
import { ALICE, BOB, ROOT, readableBy, runAs, TEAM } from '../rigs/child.ts'
import { at, dir, failure, file, link, listing, modeOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const brief = ({ findings }) =>
  findings.map((each) => `${path.relative(at('t'), each.path) || '.'} ${each.code} ${each.exposure}`)

const { tree } = fc.letrec((tie) => ({
  tree: fc.record({
    mode: fc
      .tuple(fc.constantFrom(0, 1, 4, 5, 7), fc.constantFrom(0, 1, 4, 5, 5, 7))
      .map(([group, other]) => 0o700 | (group << 3) | other),
    children: fc.array(
      fc.oneof(
        { maxDepth: 4 },
        fc.record({ mode: fc.constantFrom(0o600, 0o640, 0o604, 0o644, 0o755, 0o666) }),
        tie('tree'),
      ),
      { maxLength: 4 },
    ),
  }),
}))

function build(name, { mode, children }, gid = undefined) {
  const owner = gid === undefined ? undefined : 0
  if (!children) return [file(name, mode, { uid: owner, gid })]
  return [dir(name, mode, owner, gid), ...children.flatMap((child, i) => build(`${name}/${i}`, child, gid))]
}

needs('root')('exposure is what a real second account can do, in the group or not', async () => {
  const trees = fc.sample(tree, { seed: 5, numRuns: 150 }).map((each, i) => build(`t${i}`, each, TEAM))
  const probe = ({ fs }, trees) =>
    trees.map(([root, ...paths]) => {
      const can = (path) =>
        [fs.constants.R_OK, fs.constants.X_OK].some((access) => {
          try {
            fs.accessSync(path, access)
            return true
          } catch {
            return false
          }
        })
      const crawl = (dir) => {
        try {
          return fs.readdirSync(dir).flatMap((name) => [`${dir}/${name}`, ...crawl(`${dir}/${name}`)])
        } catch {
          return []
        }
      }
      const listed = new Set(crawl(root))
      return paths.map((path) => (can(path) ? (listed.has(path) ? 2 : 1) : 0))
    })
  const [outsider, member] = [await runAs(BOB, probe, trees), await runAs({ ...BOB, groups: [TEAM] }, probe, trees)]
  const names = ['shielded', 'by-name', 'listable']
  const seen = new Set()
  for (const [i, [root, ...paths]] of trees.entries()) {
    for (const managed of [false, true]) {
      const { findings } = await auditTree(root, { policy: resolvePolicy({ managed }) })
      const said = paths.map((each) => findings.find(({ path }) => path === each)?.exposure ?? 'shielded')
      expect(said).toEqual(paths.map((_, j) => names[Math.max(outsider[i][j], managed ? 0 : member[i][j])]))
      for (const exposure of said) seen.add(exposure)
    }
  }
  expect(seen.size).toBe(3)
})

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

test('the worst findings come first and survive the cap, and shielded ones fail only when strict', async () => {
  for (let i = 0; i < 20; i++) file(`t/closed/${i}`)
  dir('t/closed', 0o700)
  file('t/guess/f')
  dir('t/guess', 0o711)
  file('t/writable', 0o666)
  const before = listing(at())
  const report = await auditTree(at('t'), { maxFindings: 5 })
  expect(brief(report).slice(0, 4)).toEqual([
    'writable open-mode listable',
    '. open-mode listable',
    'guess open-mode listable',
    'guess/f open-mode by-name',
  ])
  expect([report.ok, report.total, report.findings.length, listing(at())]).toEqual([false, 24, 5, before])
  dir('t', 0o700)
  expect([(await auditTree(at('t'))).ok, (await auditTree(at('t'), { strict: true, maxFindings: 0 })).ok]).toEqual([
    true,
    false,
  ])
})

test('exclude takes paths as people type them, or a predicate', async () => {
  for (const exclude of [['a/b'], ['./a/b/'], [at('t/a/b')], (name) => name === 'a/b']) {
    const files = [file('t/a/b/f'), file('t/a/bc')]
    await reconcileTree(at('t'), { exclude })
    expect([at('t/a/b'), ...files].map(modeOf)).toEqual([0o755, 0o644, 0o600])
  }
  expect(await failure(() => auditTree(at('t'), { exclude: ['../x'] }))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(await failure(() => auditTree(at('t'), { exclude: 'a' }))).toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  expect(await failure(() => auditTree(at('none')))).toMatchObject({ code: 'ENOENT', path: at('none') })
  expect(await failure(() => auditTree(at('t/a/bc')))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
})

test('field case 14: scripts still run, and links, a store and a sticky directory are left', async () => {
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

test("entries that vanish don't stop a walk", async () => {
  for (const name of ['a/f', 'b/f', 'c']) file(`t/${name}`)
  const exclude = (name) => Boolean(/^(a\/f|b|c)$/.test(name) && fs.rmSync(at('t', name[0]), { recursive: true }))
  expect(await reconcileTree(at('t'), { exclude })).toMatchObject({ ok: true, scanned: 2, total: 0 })
})

needs('linux')('names that are not UTF-8, and paths past PATH_MAX, are repaired too', async () => {
  execFileSync(
    'bash',
    [
      '-c',
      String.raw`mkdir $'\xff' && : > $'\xff/\xe9' && : > '�' && for i in {1..60}; do mkdir ${'d'.repeat(200)} && cd d*; done; : > deep`,
    ],
    { cwd: dir('t') },
  )
  const { findings } = await auditTree(at('t'))
  execFileSync('bash', ['-c', findings.find(({ remedy }) => remedy.includes('xe9')).remedy])
  expect(await reconcileTree(at('t'))).toMatchObject({ scanned: 65, changed: 64, total: 0 })
  expect(execFileSync('find', [at('t'), '-perm', '/77']).toString()).toBe('')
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

test('a large walk lets the event loop turn, can be stopped, and holds nothing in memory', async () => {
  execFileSync('sh', ['-c', 'seq 100000 | xargs touch'], { cwd: dir('t') })
  const { total, turns, stopped, leaked } = await runAs(
    { ...ROOT, flags: ['--max-old-space-size=16'] },
    async ({ pfs, fs, attempt }, dir) => {
      let turns = 0
      const timer = setInterval(() => turns++)
      const { total } = await pfs.auditTree(dir)
      clearInterval(timer)
      const open = fs.readdirSync('/dev/fd').length
      const stop = new AbortController()
      const stopped = await attempt(() =>
        pfs.reconcileTree(dir, { signal: stop.signal, onProgress: ({ scanned }) => scanned > 1 && stop.abort() }),
      )
      return { total, turns, stopped, leaked: fs.readdirSync('/dev/fd').length - open }
    },
    at('t'),
  )
  expect([total, stopped.message, leaked]).toEqual([100_001, 'This operation was aborted', 0])
  expect(turns).toBeGreaterThan(3)
})

test('a directory that the app itself swaps for a link between turns is not followed', async () => {
  for (const name of ['t/d', 'outside']) execFileSync('sh', ['-c', 'seq 10000 | xargs touch'], { cwd: dir(name) })
  function onProgress({ scanned }) {
    if (scanned < 3 || fs.existsSync(at('moved'))) return
    fs.renameSync(at('t/d'), at('moved'))
    link('t/d', at('outside'))
  }
  expect((await reconcileTree(at('t'), { onProgress })).changed).toBeLessThan(10_000)
  expect((await auditTree(at('outside'))).total).toBe(10_001)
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

needs('root')('across several groups, whatever a member of any of them can open is exposed', async () => {
  const trees = fc.sample(tree, { seed: 7, numRuns: 100 }).map((each, i) => build(`t${i}`, each))
  const paths = trees.flatMap((each) => each.slice(1))
  for (const [i, each] of trees.flat().entries()) fs.chownSync(each, 0, TEAM + (i % 2))
  const exposed = new Set()
  for (const [root] of trees)
    for (const { path, exposure } of (await auditTree(root)).findings) if (exposure !== 'shielded') exposed.add(path)
  for (const groups of [[], [TEAM], [TEAM + 1], [TEAM, TEAM + 1]]) {
    const readable = await readableBy({ ...BOB, groups }, ...paths)
    expect([readable.length > 0, readable.filter((each) => !exposed.has(each))]).toEqual([true, []])
  }
})
