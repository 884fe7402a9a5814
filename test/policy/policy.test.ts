import fc from 'fast-check'
import { expect, test } from 'vitest'
import { isContainer } from '../../src/policy/container.ts'
import {
  appName,
  asManaged,
  DEFAULT_POLICY,
  hasCarveOut,
  policyOf,
  resolvePolicy,
  sharesWithGroup,
  toleratesOwners,
  unmanaged,
  withoutOwner,
} from '../../src/policy/policy.ts'

const from = (env, options = {}) => resolvePolicy({ app: 'acme', env, ...options })
const invalid = (...parts) =>
  expect.objectContaining({ code: 'ERR_INVALID_POLICY', message: expect.stringMatching(parts.join('.*')) })

test('the default is private, frozen, and what a call without a policy gets', () => {
  const row = { managed: false, container: false, skipChmod: false, fileMode: 0o600, dirMode: 0o700 }
  expect(resolvePolicy({ env: {} })).toEqual(row)
  expect(policyOf({})).toEqual(row)
  expect([from({}), from({ ACME_UID: '1' }).owner, DEFAULT_POLICY].every(Object.isFrozen)).toBe(true)
})

test('reads each variable', () => {
  const env = { ACME_CONTAINER: '1', ACME_SKIP_CHMOD: 'yes', ACME_HOME_MODE: '0701', ACME_UID: '1000', ACME_GID: '0' }
  expect(from({ ...env, HOME: ' /h ', USERPROFILE: '/h' })).toEqual({
    ...{ app: 'acme', managed: false, container: true, skipChmod: true, homeMode: 0o701 },
    ...{ owner: { uid: 1000, gid: 0 }, userHome: '/h', fileMode: 0o600, dirMode: 0o701 },
  })
  expect(from({ ACME_GID: '7' }).owner).toEqual({ gid: 7 })
  expect(from({ ACME_UID: '4294967294' }).owner).toEqual({ uid: 4294967294 })
})

test('managed wins over a home mode', () => {
  expect(from({ ACME_MANAGED: '1', ACME_HOME_MODE: '701' })).toMatchObject({ fileMode: 0o666, dirMode: 0o777 })
})

test('any policy can take the managed row', () => {
  expect(asManaged(from({ ACME_UID: '5' }))).toEqual(from({ ACME_UID: '5', ACME_MANAGED: '1' }))
})

test('a policy can drop its owner and nothing else', () => {
  expect(withoutOwner(from({ ACME_UID: '5', ACME_MANAGED: '1' }))).toEqual(from({ ACME_MANAGED: '1' }))
})

test('options beat the environment, also to switch a carve-out off', () => {
  const env = {
    ACME_MANAGED: '1',
    ACME_CONTAINER: '1',
    ACME_SKIP_CHMOD: 'typo',
    ACME_HOME_MODE: '750',
    ACME_UID: '5',
    ACME_GID: '6',
  }
  const options = { managed: false, container: false, skipChmod: false, homeMode: 0o711, owner: { uid: 0 } }
  expect(from(env, options)).toMatchObject({ ...options, owner: { uid: 0, gid: 6 } })
})

test('the app names the variables, and without one none is read', () => {
  expect(resolvePolicy({ app: ' my-app.v2 ', env: { MY_APP_V2_MANAGED: '1' } }).managed).toBe(true)
  expect(resolvePolicy({ env: { MANAGED: '1', UNDEFINED_MANAGED: '1' } }).managed).toBe(false)
  for (const app of ['', '../x', 'a/b', '.', 'a b', 5, undefined]) expect(() => appName(app)).toThrow(invalid('app is'))
})

test('container detection is opt-in', () => {
  expect(from({}).container).toBe(false)
  expect(from({ ACME_CONTAINER: 'Auto' }).container).toBe(isContainer())
  expect(from({}, { container: 'auto' }).container).toBe(isContainer())
})

test.each([
  ['701', 0o701],
  ['0701', 0o701],
  ['0o701', 0o701],
  ['0O750', 0o750],
  ['2770', 0o2770],
  ['02770', 0o2770],
  ['00755', 0o755],
])('HOME_MODE=%s', (text, mode) => expect(from({ ACME_HOME_MODE: text }).homeMode).toBe(mode))

test.each([
  ...['777', '0702', '1770', '600', '0500', '708', 'rwx', '0x1c0', '7 01', '17701', '7011', '-701'].map((v) => [
    'HOME_MODE',
    v,
    'octal',
  ]),
  ...['ture', '2', '10', '01', 'y', 'auto', 'nixx', 'unix', '"1"', '1 # on'].map((v) => [
    'MANAGED',
    v,
    'nix, nixos, 1, true',
  ]),
  ...['nix', 'docker'].map((v) => ['CONTAINER', v, 'auto, 1, true']),
  ...['nix', 'auto', 'none'].map((v) => ['SKIP_CHMOD', v, 'to 1, true']),
  ...['-1', '1.5', 'alice', '1e3', '4294967295', '1000:1000'].flatMap((v) => [
    ['UID', v, 'numeric'],
    ['GID', v, 'numeric'],
  ]),
])('%s=%s is refused by name', (suffix, value, hint) => {
  expect(() => from({ [`ACME_${suffix}`]: value })).toThrow(
    invalid(`^ACME_${suffix} is`, value.replaceAll('"', ''), hint),
  )
})

test.each([
  [{ homeMode: 701 }, 'homeMode'],
  [{ homeMode: 0o10700 }, 'homeMode'],
  [{ homeMode: 448.5 }, 'homeMode'],
  [{ managed: 'maybe' }, 'managed'],
  [{ container: {} }, 'container'],
  [{ skipChmod: 2 }, 'skipChmod'],
  [{ owner: 1000 }, 'owner'],
  [{ owner: { uid: -1 } }, 'owner.uid'],
  [{ owner: { gid: Number.NaN } }, 'owner.gid'],
])('the option %o is refused by name', (options, name) => {
  expect(() => resolvePolicy(options)).toThrow(invalid(`The option ${name}\\b.* is`))
})

test.each([
  [701, 'The option homeMode, the number 701, is "0o1275"'],
  ['777', 'The option homeMode is "777"'],
])('a refused home mode is shown in octal if it was a number: %j', (homeMode, message) => {
  expect(() => resolvePolicy({ homeMode })).toThrow(invalid(message))
})

test('a misspelled key of owner is refused', () => {
  expect(() => resolvePolicy({ owner: { user: 1000 } })).toThrow('user')
})

test('options in place of a policy are refused', () => {
  for (const policy of [{ managed: true }, null]) expect(() => policyOf({ policy })).toThrow(invalid('resolvePolicy'))
})

const typed = (word) =>
  fc
    .tuple(
      fc.constantFrom('', ' ', '\t', '\ufeff'),
      fc.mixedCase(fc.constant(word)),
      fc.constantFrom('', ' ', '\r', '\r\n', '\u00a0'),
    )
    .map((parts) => parts.join(''))

test.each([
  ...['1', 'true', 'yes', 'on', 'nix', 'nixos'].map((word) => [word, true]),
  ...['0', 'false', 'no', 'off', ''].map((word) => [word, false]),
])('MANAGED=%s means %s however it is typed', (word, value) => {
  fc.assert(
    fc.property(typed(word), (text) => from({ ACME_MANAGED: text }).managed === value),
    { seed: 1, numRuns: 30 },
  )
})

test('no other text switches protection off', () => {
  const known = /^(1|true|yes|on|nix|nixos|auto|0|false|no|off|)$/i
  const suffix = fc.constantFrom('MANAGED', 'CONTAINER', 'SKIP_CHMOD')
  fc.assert(
    fc.property(suffix, fc.string({ unit: 'binary', maxLength: 6 }), (name, text) => {
      fc.pre(!known.test(text.trim()))
      expect(() => from({ [`ACME_${name}`]: text })).toThrow(invalid(name))
    }),
    { seed: 2 },
  )
})

test('exactly the modes with rwx for the owner, no world write and no sticky bit are home modes', () => {
  for (let mode = 0; mode <= 0o7777; mode++) {
    const resolve = () => resolvePolicy({ homeMode: mode }).homeMode
    if ((mode & 0o1702) === 0o700) expect(resolve()).toBe(mode)
    else expect(resolve).toThrow()
  }
})

test('only managed, container and skipChmod are carve-outs', () => {
  const options = [{ managed: true }, { container: true }, { skipChmod: true }, { homeMode: 0o701 }, {}]
  expect(options.map((each) => hasCarveOut(resolvePolicy(each)))).toEqual([true, true, true, false, false])
})

test.each([
  [{}, false, false],
  [{ managed: true }, true, true],
  [{ container: true }, false, true],
  [{ skipChmod: true }, false, false],
])('%o shares with a group: %s, and tolerates other owners: %s', (options, shares, tolerates) => {
  const policy = resolvePolicy(options)
  expect([sharesWithGroup(policy), toleratesOwners(policy)]).toEqual([shares, tolerates])
})

test('a policy can drop its share and keep its other carve-outs', () => {
  const policy = unmanaged(from({ ACME_MANAGED: '1', ACME_CONTAINER: '1', ACME_UID: '5' }))
  expect(policy).toMatchObject({ managed: false, container: true, owner: { uid: 5 } })
})

test.each([{}, { homeMode: 0o2750, managed: true }])('a copy of a policy is a policy: %o', (options) => {
  const policy = structuredClone(resolvePolicy(options))
  expect(policyOf({ policy })).toBe(policy)
})

test.each([
  { managed: 'false' },
  { container: 'auto' },
  { skipChmod: undefined },
  { homeMode: 0o777 },
  { homeMode: '701' },
  { homeMode: null },
])('a copy that resolvePolicy could not have made is refused: %o', (change) => {
  expect(() => policyOf({ policy: { ...DEFAULT_POLICY, ...change } })).toThrow(invalid('resolvePolicy'))
})
