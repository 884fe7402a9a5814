import { expect, test } from 'vitest'
import {
  admittedBits,
  besideShares,
  decideMode,
  excessBits,
  followsUmask,
  isExcused,
  isExecutable,
  strictMode,
  withoutWidening,
} from '../../src/policy/mode.ts'
import { rule } from './rules.ts'

const [managed, container, skipChmod, secret, homeMode] = [true, true, true, true, 0o701]

test.each([
  ['dir', {}, 0o700, false],
  ['file', {}, 0o600, false],
  ['database', {}, 0o600, false],
  ['dir', { homeMode }, 0o701, false],
  ['file', { homeMode }, 0o600, false],
  ['dir', { homeMode, skipChmod }, 0o701, false],
  ['dir', { container }, 0o700, false],
  ['file', { container }, 0o600, false],
  ['database', { container }, 0o664, true],
  ['dir', { managed }, 0o777, true],
  ['file', { managed }, 0o666, true],
  ['database', { managed }, 0o664, true],
  ['dir', { managed, secret }, 0o700, false],
  ['dir', { homeMode, secret }, 0o700, false],
  ['database', { container, secret }, 0o600, false],
  ['file', { managed, replaces: true }, 0o600, false],
])('a new %s under %o', (kind, options, mode, umask) => {
  expect([decideMode(rule(kind, options)), followsUmask(rule(kind, options))]).toEqual([mode, umask])
})

test.each([
  ['file', {}, 0o755, 0o700],
  ['file', {}, 0o444, 0o400],
  ['file', {}, 0o640, 0o600],
  ['file', {}, 0o6755, 0o700],
  ['file', { homeMode }, 0o601, 0o600],
  ['dir', {}, 0o2775, 0o2700],
  ['dir', {}, 0o500, 0o500],
  ['dir', { homeMode }, 0o755, 0o700],
  ['dir', { homeMode }, 0o701, 0o701],
  ['dir', { homeMode }, 0o700, 0o700],
  ['dir', { homeMode, secret }, 0o701, 0o700],
  ['parentOfShare', { homeMode }, 0o755, 0o701],
  ['parentOfShare', {}, 0o755, 0o700],
  ['home', { homeMode }, 0o700, 0o701],
  ['home', { homeMode, skipChmod }, 0o2755, 0o2701],
  ['home', {}, 0o555, 0o500],
  ['home', { homeMode, managed }, 0o755, 0o755],
  ['dir', { container }, 0o755, 0o700],
  ['file', { container }, 0o644, 0o644],
  ['file', { container, secret }, 0o644, 0o600],
  ['file', { managed, secret }, 0o664, 0o660],
  ['file', { skipChmod, secret }, 0o644, 0o644],
  ['database', {}, 0o640, 0o640],
  ['database', {}, 0o664, 0o600],
  ['database', { secret }, 0o640, 0o600],
  ['database', { container }, 0o644, 0o644],
  ['file', { ceiling: 0o640 }, 0o666, 0o640],
  ['file', { ceiling: 0o600 }, 0o640, 0o600],
  ['file', { ceiling: 0o640 }, 0o600, 0o600],
])('an existing %s under %o: %d becomes %d', (kind, options, before, after) => {
  expect(decideMode(rule(kind, options), before)).toBe(after)
})

test('narrowing never adds a bit, keeps the owner bits, and is idempotent', () => {
  for (const options of [{}, { homeMode }, { homeMode: 0o2770 }, { container }, { managed }, { skipChmod }]) {
    for (const each of ['file', 'database', 'dir', 'parentOfShare'].flatMap((kind) => [
      rule(kind, options),
      rule(kind, { ...options, secret }),
    ])) {
      const wrong = Array.from({ length: 0o10000 }, (_, mode) => mode).filter((mode) => {
        const once = decideMode(each, mode)
        return once & ~mode || (once ^ mode) & 0o700 || decideMode(each, once) !== once
      })
      expect(wrong).toEqual([])
    }
  }
})

test('what a carve-out merely leaves is still in excess', () => {
  expect(
    [{}, { container }, { skipChmod }, { managed }].map((options) => excessBits(rule('file', options), 0o664)),
  ).toEqual([0o064, 0o064, 0o064, 0o004])
})

test('only skipChmod excuses a secret', () => {
  const excused = (extra) =>
    [{}, { managed }, { container }, { skipChmod }].map((options) => isExcused(rule('file', { ...options, ...extra })))
  expect(excused({})).toEqual([false, true, true, true])
  expect(excused({ secret })).toEqual([false, false, false, true])
})

test.each([
  ['file', {}, 0o644, 0o600],
  ['file', { container }, 0o644, 0o600],
  ['file', { skipChmod }, 0o644, 0o600],
  ['file', { managed }, 0o666, 0o660],
  ['dir', { managed }, 0o2775, 0o2770],
  ['database', { container }, 0o640, 0o640],
  ['home', { homeMode, skipChmod }, 0o755, 0o701],
  ['home', { homeMode }, 0o750, 0o700],
])(
  'the strict mode ignores what a carve-out leaves, and adds no bit: a %s under %o',
  (kind, options, before, after) => {
    expect(strictMode(rule(kind, options), before)).toBe(after)
  },
)

test.each([
  [{}, 0],
  [{ homeMode }, 0o001],
  [{ homeMode: 0o2750 }, 0o050],
  [{ homeMode, managed }, 0],
])('only a home mode that is in force lets other accounts in: %o', (options, bits) => {
  expect(admittedBits(rule('home', options).policy)).toBe(bits)
})

test.each([
  [{}, 0o700, undefined],
  [{ homeMode }, 0o700, 0o700],
  [{ homeMode }, 0o755, 0o701],
  [{ homeMode: 0o2751, container }, 0o510, 0o2710],
  [{ homeMode, managed }, 0o700, 0o701],
])('a policy can drop just the bits that would open a home further: %o on mode %i', (options, current, kept) => {
  const { policy } = rule('home', options)
  expect(withoutWidening(policy, current)).toEqual({ ...policy, homeMode: kept })
})

test.each([
  [{}, 0o777, 0o700, 0o600],
  [{ managed }, 0o755, 0o700, 0o600],
  [{ managed }, 0o2770, 0o770, 0o660],
  [{ managed, secret }, 0o2770, 0o770, 0o660],
  [{ container }, 0o777, 0o777, 0o666],
  [{ container }, 0o707, 0o707, 0o606],
])('what is common under %o to a directory of mode %i is open to all who write there', (options, mode, dir, file) => {
  const common = (kind) => ({ ...rule(kind, options), commonIn: { mode } })
  expect([decideMode(common('dir')), decideMode(common('file')), followsUmask(common('dir'))]).toEqual([
    dir,
    file,
    false,
  ])
})

test.each([
  [{}, 0o700],
  [{ managed }, 0o777],
  [{ managed, secret }, 0o700],
])('a new program under %o may be run by whoever may read it', (options, mode) => {
  expect(decideMode({ ...rule('file', options), executable: true })).toBe(mode)
})

test.each([
  [{ homeMode: 0o751 }, undefined, 0o750],
  [{ homeMode: 0o751 }, 0o751, 0o750],
  [{ homeMode: 0o751 }, 0o775, 0o700],
  [{ managed: true }, undefined, 0o777],
])('a directory beside a share keeps the group of the home mode, and no other account: %o %o', (options, old, mode) => {
  expect(decideMode(rule('besideShare', options), old)).toBe(mode)
  if (old === undefined) expect(besideShares(rule('dir', options).policy)).toMatchObject({ ...options, dirMode: mode })
})

test.each([
  [{ managed: true }, 0o2770, 0o640],
  [{ managed: true }, 0o2700, 0o600],
  [{ homeMode: 0o750 }, 0o750, 0o600],
])('a record is open only to a group that shares its home: %o %o', (options, home, mode) => {
  expect(decideMode({ ...rule('record', options), commonIn: { mode: home } })).toBe(mode)
})

test("a container's new database is private under a home mode", () => {
  const modes = [undefined, 0o701].map((homeMode) => decideMode(rule('database', { container: true, homeMode })))
  expect(modes).toEqual([0o664, 0o600])
})

test('a file is a program if its owner may run it', () => {
  expect([0o700, 0o611].map(isExecutable)).toEqual([true, false])
})
