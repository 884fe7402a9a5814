import { expect, test } from 'vitest'
import { holdsStill, judgeWay, lineage, ownEntryIn } from '../../src/policy/ancestry.ts'
import { entry, rule } from './rules.ts'

const [ROOT, US, THEM] = [0, 1000, 1001]
const who = rule('file')

/** The last of the steps /, /a, /a/b and so on, each given as `[mode, uid]`, or as nothing if it is missing. */
const chain = (...levels) =>
  levels.reduce(
    (parent, level, depth) => ({
      path: `/${[...'abcd'].slice(0, depth).join('/')}`,
      stat: level && entry(...level),
      parent,
    }),
    undefined,
  )

test.each([
  ['our own directory', THEM, [0o755, US], true],
  ["root's directory", THEM, [0o755, ROOT], true],
  ["another account's directory", US, [0o700, THEM], false],
  ["another account's sticky directory", US, [0o1777, THEM], false],
  ['a group-writable directory', US, [0o770, US], false],
  ['a world-writable directory', US, [0o707, ROOT], false],
  ['a sticky directory, if the entry is ours', US, [0o1777, ROOT], true],
  ["a sticky directory, if the entry is root's", ROOT, [0o1777, ROOT], true],
  ["a sticky directory, if the entry is another account's", THEM, [0o1777, ROOT], false],
  ['our own directory, if the entry is missing', undefined, [0o700, US], false],
])('an entry holds still only where nobody else can replace it: %s', (_, uid, dir, still) => {
  expect(holdsStill(US, uid === undefined ? undefined : entry(0o600, uid), entry(...dir))).toBe(still)
})

const [SYSTEM, OURS, THEIRS] = [ROOT, US, THEM].map((uid) => [0o755, uid])
const [OPEN, TEMP, CLOSED] = [0o777, 0o1777, 0o700].map((mode) => [mode, ROOT])

test.each([
  ['the root alone', [SYSTEM], { steady: true }],
  ['our own directories', [SYSTEM, OURS, OURS], { steady: true }],
  ["another account's directory on the way", [SYSTEM, THEIRS, OURS, OURS], {}],
  ['a group-writable directory', [SYSTEM, [0o775, US], THEIRS], {}],
  ['two world-writable directories', [SYSTEM, OPEN, OPEN, OURS], { swappableIn: '/a' }],
  ['a closed directory above an open one', [SYSTEM, CLOSED, OPEN, OURS], { reachable: false }],
  ['a directory that only its group can cross', [[0o710, ROOT], OPEN, OURS], { swappableIn: '/a' }],
  ['our entry in a sticky directory', [SYSTEM, TEMP, OURS], { steady: true }],
  ['a free name in a sticky directory', [SYSTEM, TEMP, undefined], { swappableIn: '/a' }],
  ['their entry in a sticky directory', [SYSTEM, TEMP, THEIRS], { swappableIn: '/a', planted: '/a/b' }],
  ['two planted entries', [OPEN, [0o777, THEM], THEIRS], { swappableIn: '/', planted: '/a' }],
  ['names below a missing directory', [SYSTEM, undefined, undefined], {}],
])('a way shows the first place where others could interfere: %s', (_, levels, expected) => {
  const steps = lineage(chain(...levels))
  const way = judgeWay(who, steps)
  expect({ ...way, planted: way.planted?.path }).toEqual({ steady: false, reachable: true, ...expected })
  expect(judgeWay(who, steps.slice(1), judgeWay(who, steps.slice(0, 1)))).toEqual(way)
})

test('a root has no directory to be judged by', () => {
  expect(judgeWay(who, [chain([0o777, THEM])])).toEqual({ steady: true, reachable: true })
})

test('a lineage runs from below the root to its end', () => {
  expect(lineage(chain(SYSTEM, OURS, OURS, OURS)).map(({ path }) => path)).toEqual(['/a', '/a/b', '/a/b/c'])
})

test.each([
  ['sticky', TEMP, { steady: true }],
  ['world-writable', OPEN, { steady: false, swappableIn: '/a' }],
])('an entry that is yet to be made is judged as ours, in a %s directory', (_, dir, expected) => {
  expect(judgeWay(who, [ownEntryIn(who, chain(SYSTEM, dir))])).toEqual({ reachable: true, ...expected })
})
