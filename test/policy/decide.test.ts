import { expect, test } from 'vitest'
import * as decide from '../../src/policy/decide.ts'
import { entry, rule } from './rules.ts'

const [managed, container, skipChmod, secret, homeMode] = [true, true, true, true, 0o701]
const owner = { uid: 1000, gid: 50 }

test.each([
  [1001, 1000, 0o600, true],
  [1001, 1001, 0o600, false],
  [0, 1000, 0o600, false],
  [1001, 1000, 0o640, false],
  [1001, 1000, 0o604, false],
  [1001, 1000, 0o200, false],
])('passing a file from uid %i to %i with mode %i locks its owner out: %s', (from, to, mode, locks) => {
  expect(decide.locksOutOwner(entry(mode, from), entry(0o600, to), { mode })).toBe(locks)
})

test.each([
  [{ managed }, 0o770, 1000, false],
  [{ container, secret }, 0o770, 1002, true],
  [{ managed, secret }, 0o770, 1002, false],
  [{ managed, secret }, 0o770, 1000, true],
  [{ managed, secret }, 0o777, 1002, true],
])("under %o, in a %i directory of uid %i's home, another's file may be taken over: %s", (options, mode, uid, may) => {
  expect(decide.mayTakeOver(rule('file', options), entry(0o600, 1001), entry(mode, 0), entry(0o770, uid))).toBe(may)
})

test.each([
  ['file', {}, 'read', 0o755, true],
  ['file', {}, 'read', 0o775, false],
  ['file', {}, 'read', 0o757, false],
  ['file', {}, 'replace', 0o755, false],
  ['file', { managed }, 'read', 0o775, true],
  ['file', { managed }, 'replace', 0o775, true],
  ['file', { managed }, 'write', 0o755, false],
  ['dir', { managed }, 'write', 0o755, true],
])("an unmapped owner's %s under %o for %s in a %i directory", (kind, options, use, parent, tolerated) => {
  expect(decide.toleratesUnmapped(rule(kind, options), use, entry(parent))).toBe(tolerated)
})

test('a repair adds no bit to a home, and can leave what root would have to hand over', () => {
  const home = rule('home', { homeMode })
  expect(decide.decideExisting({ ...home, neverWidens: true }, entry(0o750)).mode).toBe(0o700)
  const byRoot = { ...rule('file', { caller: 0, owner }), keepsOwner: true }
  expect(decide.decideExisting(byRoot, entry(0o644, 0))).toEqual({ mode: 0o644 })
  expect(decide.decideExisting(byRoot, entry(0o644)).mode).toBe(0o600)
})

test('whose entries are foreign', () => {
  const foreign = (options) => [0, 1000, 1001].map((uid) => decide.isForeign(rule('file', options), entry(0o600, uid)))
  expect(foreign({})).toEqual([false, false, true])
  expect(foreign({ caller: 0 })).toEqual([false, true, true])
  expect(foreign({ caller: 0, owner })).toEqual([false, false, true])
})

test.each([
  [{}, 'read', 0o755, false],
  [{ skipChmod }, 'read', 0o755, false],
  [{ managed }, 'write', 0o770, true],
  [{ container }, 'write', 0o777, true],
  [{ managed }, 'read', 0o1777, false],
  [{ managed, secret }, 'write', 0o770, false],
  [{ managed, secret }, 'replace', 0o770, true],
])("another account's entry under %o for %s in a %d directory", (options, use, parent, tolerated) => {
  expect(decide.toleratesForeign(rule('file', options), use, entry(parent))).toBe(tolerated)
})

test.each([
  [0, 5, true],
  [1000, 5, true],
  [1000, undefined, true],
  [5, 5, true],
  [5, 1000, false],
  [5, 0, false],
  [5, undefined, false],
])('a link of uid %d to an entry of %s', (maker, target, followed) =>
  expect(decide.mayFollow(1000, entry(0o777, maker), target === undefined ? undefined : entry(0, target))).toBe(
    followed,
  ),
)

test('what root may do for an account', () => {
  const acts = [{ caller: 0, owner }, { caller: 0 }, { caller: 0, owner: { uid: 0 } }, { owner }]
  expect(acts.map((options) => decide.actsForOwner(rule('file', options)))).toEqual([true, false, false, false])
  expect(acts.map((options) => decide.userOf(rule('file', options)))).toEqual([1000, 0, 0, 1000])
  const could = (facts) => [4, 2].map((bit) => decide.ownerCould(rule('file', { caller: 0, owner }), facts, bit))
  expect([entry(0, 1000), entry(0o640, 0, 50), entry(0o664, 0), entry(0o606, 0, 50)].map(could)).toEqual([
    [true, true],
    [true, false],
    [true, false],
    [false, false],
  ])
})

test('a new entry gets its exact mode, an inherited setgid bit and the owner', () => {
  expect(decide.decideCreated(rule('dir', { homeMode, caller: 0, owner }), entry(0o2500, 0))).toEqual({
    mode: 0o2701,
    ...owner,
  })
  expect(decide.decideCreated(rule('file', { owner }), entry(0o2777))).toEqual({ mode: 0o600, gid: 50 })
  expect(decide.decideCreated(rule('file', { caller: 0, owner, replaces: true }), entry(0o600, 0))).toEqual({
    mode: 0o600,
  })
  expect(decide.decideCreated(rule('file', { managed }), entry(0o640))).toEqual({ mode: 0o640 })
})

test.each([
  ['file', { caller: 0, owner }, entry(0o644, 0), { mode: 0o600, ...owner }],
  ['file', { caller: 0, owner }, entry(0o644), { mode: 0o600 }],
  ['file', { owner }, entry(0o644, 0), { mode: 0o600 }],
  ['file', { caller: 0, owner, managed }, entry(0o644, 0), { mode: 0o644, reason: 'managed' }],
  ['file', { container }, entry(0o644), { mode: 0o644, reason: 'container' }],
  ['file', { skipChmod }, entry(0o644), { mode: 0o644, reason: 'skip-chmod' }],
  ['file', { skipChmod }, entry(0o600), { mode: 0o600 }],
  ['home', { skipChmod, homeMode }, entry(0o755), { mode: 0o701 }],
  ['dir', { container }, entry(0o755, 1001), { mode: 0o755, reason: 'foreign-owner' }],
  ['home', { caller: 0 }, entry(0o2775, 0, 1000), { mode: 0o2775, reason: 'volume' }],
  ['home', { caller: 0, owner }, entry(0o2775, 0, 1000), { mode: 0o2700, ...owner }],
  ['home', { caller: 0 }, entry(0o755, 0), { mode: 0o700 }],
  ['home', {}, entry(0o777), { mode: 0o700 }],
  ['dir', { caller: 0 }, entry(0o777, 0), { mode: 0o700 }],
])('the plan for an existing %s under %o', (kind, options, facts, plan) => {
  expect(decide.decideExisting(rule(kind, options), facts)).toEqual(plan)
})

test.each([
  [{}, entry(0o755), 0o700, { mode: 0o700 }],
  [{ caller: 0, owner }, entry(0o644), 0o700, { mode: 0o600, ...owner }],
  [{ managed }, entry(0o4660, 1001, 50), 0o770, { mode: 0o660, gid: 50, reason: 'foreign-owner' }],
  [{ caller: 0, container, owner }, entry(0o644, 0), 0o700, { mode: 0o644, ...owner, reason: 'container' }],
  [{ managed, secret }, entry(0o664, 1001, 50), 0o770, { mode: 0o660, gid: 50 }],
  [{ managed, secret }, entry(0o660, 1001, 50), 0o777, { mode: 0o600 }],
  [{ container, secret }, entry(0o660, 1001, 50), 0o770, { mode: 0o600 }],
  [{ caller: 0, managed, secret, owner }, entry(0o640, 1000, 60), 0o770, { mode: 0o640, uid: 1000, gid: 60 }],
  [{ caller: 0, secret }, entry(0o644, 0, 50), 0o770, { mode: 0o600 }],
  [{ caller: 0, managed, secret }, entry(0o600, 1001), 0o770, { mode: 0o600, uid: 1001, gid: 1001 }],
  [{ caller: 0, managed, secret }, entry(0o600, 1001), 0o777, { mode: 0o600 }],
  [{ caller: 0, managed, secret, owner }, entry(0o600, 1001), 0o770, { mode: 0o600, uid: 1001, gid: 1001 }],
  [{ caller: 0, container, secret }, entry(0o600, 1001), 0o770, { mode: 0o600, uid: 1001, gid: 1001 }],
  [{ caller: 0, container, secret, owner }, entry(0o600, 1001), 0o770, { mode: 0o600, ...owner }],
])('the plan for a replacement under %o', (options, old, parent, plan) => {
  expect(decide.decideReplacement(rule('file', options), old, () => entry(parent))).toEqual(plan)
})

test('on a volume, what root put there for the group is left, unless it is a secret', () => {
  const left = (options, facts, onVolume = true) =>
    decide.belongsToVolume({ ...rule('file', options), onVolume }, facts)
  const given = entry(0o660, 0, 50)
  expect([left({}, given), left({}, given, false), left({ secret }, given)]).toEqual([true, false, false])
  expect([entry(0o660, 0), entry(0o640, 0, 50)].map((facts) => left({}, facts))).toEqual([true, true])
  const planned = (options) =>
    decide.decideExisting({ ...rule('file', options), onVolume: true }, entry(0o666, 0, 50)).mode
  expect([planned({}), planned({ skipChmod })]).toEqual([0o660, 0o666])
  expect([entry(0o640, 0), entry(0o660, 1000), entry(0o604, 0, 50)].map((facts) => left({}, facts))).toEqual([
    false,
    false,
    false,
  ])
})

test('what counts as a change, and when a group matters', () => {
  const plans = [
    { mode: 0o600 },
    { mode: 0o600, uid: 1000, gid: 1000 },
    { mode: 0o400 },
    { mode: 0o600, uid: 0 },
    { mode: 0o600, gid: 0 },
  ]
  expect(plans.map((plan) => decide.changes(entry(0o600), plan))).toEqual([false, false, true, true, true])
  expect(
    [entry(0o600), entry(0o400), entry(0o600, 1000, 5)].map((after) => decide.differs(entry(0o600), after)),
  ).toEqual([false, true, true])
  expect([0o600, 0o644, 0o640, 0o664, 0o604].map(decide.groupMatters)).toEqual([false, false, true, true, true])
})

test.each([
  [1001, 0o777, true],
  [1001, 0o1777, true],
  [1001, 0o775, false],
  [1000, 0o777, false],
  [0, 0o777, false],
])('anyone could have planted an entry of uid %i in a directory with mode %i: %s', (uid, mode, planted) => {
  expect(decide.isPlanted(rule('file'), entry(0o600, uid), entry(mode, 0))).toBe(planted)
})

test.each([
  [{ caller: 0 }, 0o700, { mode: 0o700, uid: 1001, gid: undefined }],
  [{ caller: 0, owner }, 0o700, { mode: 0o700, uid: 1000, gid: 50 }],
  [{ managed }, 0o770, { mode: 0o770, uid: undefined, gid: 60 }],
])('what is common under %o to a directory of mode %i goes to those who own it', (options, mode, plan) => {
  const common = { ...rule('dir', options), commonIn: entry(mode, 1001, 60) }
  expect(decide.decideCreated(common, entry(0o700, 0))).toEqual(plan)
})

test.each([
  [true, true, 0o440, true],
  [true, true, 0o400, true],
  [true, true, 0o444, false],
  [true, false, 0o440, false],
  [false, true, 0o440, false],
])("a delivered entry is a secret (%s), root's (%s) and closed to others (%o)", (secret, isRoots, mode, expected) => {
  expect(decide.looksDelivered(rule('file', { secret }), entry(mode, 0), isRoots)).toBe(expected)
})
