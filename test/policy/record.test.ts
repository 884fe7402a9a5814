import { expect, test } from 'vitest'
import { readDeclared, resolvePolicy } from '../../src/policy/policy.ts'
import * as record from '../../src/policy/record.ts'
import { entry } from './rules.ts'

const GROUP_HOME = { managed: true, homeMode: undefined, mode: 0o2770, shared: [] }
const WEB_HOME = { managed: false, homeMode: 0o701, mode: 0o701, shared: ['www/public'] }

test('only a home that shares something has a record, and it reads back as it was written', () => {
  const recordUnder = (options, mode, shared = []) => record.recordFor(resolvePolicy(options), entry(mode), shared)
  for (const options of [{}, { container: true }, { skipChmod: true }, { homeMode: '0700' }])
    expect(recordUnder(options, 0o700)).toBeUndefined()
  expect(recordUnder({ managed: true }, 0o2770)).toEqual(GROUP_HOME)
  expect(recordUnder({ homeMode: '0701' }, 0o701, ['www/public'])).toEqual(WEB_HOME)
  for (const each of [GROUP_HOME, WEB_HOME]) {
    const text = record.formatRecord(each)
    expect(record.parseRecord(text)).toEqual(each)
    expect(record.parseRecord(`\ufeff${text.replaceAll('\n', '\r\n')}`)).toEqual(each)
  }
})

test('format 1 stays readable', () => {
  const text = '{"version":1,"managed":false,"homeMode":"0701","mode":"0701","shared":["www/public"]}'
  expect(record.parseRecord(text)).toEqual(WEB_HOME)
})

test.each([
  [{ version: 2 }, 'newer'],
  [{ version: '1' }, 'damaged'],
  [{ version: 0 }, 'damaged'],
  [{ managed: 'true' }, 'damaged'],
  [{ homeMode: undefined }, 'damaged'],
  [{ homeMode: '0777' }, 'damaged'],
  [{ homeMode: 449 }, 'damaged'],
  [{ mode: '701x' }, 'damaged'],
  [{ mode: undefined }, 'damaged'],
  [{ shared: 'public' }, 'damaged'],
  ...['', '.', '..', '/etc', 'a/../..', 'a/', '*', 'a\0', '\ud800', 7].map((name) => [{ shared: [name] }, 'damaged']),
])('a record with %o is %s', (fields, verdict) => {
  expect(record.parseRecord(JSON.stringify({ ...JSON.parse(record.formatRecord(WEB_HOME)), ...fields }))).toBe(verdict)
})

test.each(['', '{', 'null', '[]', '1'])('the text %j is a damaged record', (text) => {
  expect(record.parseRecord(text)).toBe('damaged')
})

test.each([
  [0o640, 1000, 1, true],
  [0o644, 0, 1, true],
  [0o640, 1001, 1, false],
  [0o660, 1000, 1, false],
  [0o602, 1000, 1, false],
  [0o600, 1000, 2, false],
])("a file with mode %i, uid %i and %i names is the owner's word: %s", (mode, uid, nlink, authentic) => {
  expect(record.isAuthentic({ ...entry(mode, uid), nlink }, entry(0o2770))).toBe(authentic)
})

test.each([
  [GROUP_HOME, 0o2770, true],
  [GROUP_HOME, 0o770, false],
  [{ ...GROUP_HOME, mode: 0o2771 }, 0o2771, true],
  [{ ...GROUP_HOME, mode: 0o2775 }, 0o2775, false],
  [{ ...GROUP_HOME, mode: 0o773 }, 0o773, false],
  [{ ...GROUP_HOME, mode: 0o700 }, 0o700, false],
  [WEB_HOME, 0o701, true],
  [WEB_HOME, 0o700, false],
  [{ ...WEB_HOME, mode: 0o2701 }, 0o2701, true],
  [{ ...WEB_HOME, mode: 0o700 }, 0o700, false],
  [{ ...WEB_HOME, homeMode: 0o755, mode: 0o755 }, 0o755, false],
])('%o confirms a home with mode %i: %s', (each, mode, confirmed) => {
  expect(record.confirms(each, entry(mode))).toBe(confirmed)
})

test.each([
  [GROUP_HOME, {}, [true, undefined, 'record']],
  [GROUP_HOME, { ACME_CONTAINER: '1' }, [true, undefined, 'record']],
  [GROUP_HOME, { ACME_HOME_MODE: '2770' }, [true, 0o2770, 'record']],
  [{ ...GROUP_HOME, homeMode: 0o701 }, { ACME_HOME_MODE: '0701' }, [true, 0o701, 'record']],
  [{ ...GROUP_HOME, homeMode: 0o701 }, {}, [true, 0o701, 'record']],
  [GROUP_HOME, { ACME_MANAGED: '1' }, [true, undefined, 'variables']],
  [GROUP_HOME, { ACME_MANAGED: '0' }, [false, undefined, 'variables']],
  [GROUP_HOME, { ACME_HOME_MODE: '0700' }, [undefined, 0o700, 'variables']],
  [WEB_HOME, {}, [undefined, 0o701, 'record']],
  [WEB_HOME, { ACME_MANAGED: '0' }, [false, 0o701, 'record']],
  [WEB_HOME, { ACME_MANAGED: '1' }, [true, undefined, 'variables']],
  [WEB_HOME, { ACME_HOME_MODE: '0700' }, [undefined, 0o700, 'variables']],
])('%o under the variables %o', (each, env, expected) => {
  const { managed, homeMode, source } = record.recall(readDeclared({ app: 'acme', env }), each)
  expect([managed, homeMode, source]).toEqual(expected)
})

test.each([
  [0o2770, {}, 'group'],
  [0o2750, {}, 'group'],
  [0o2775, {}, 'group'],
  [0o2755, {}, undefined],
  [0o2700, {}, undefined],
  [0o770, {}, undefined],
  [0o701, {}, 'others'],
  [0o755, {}, undefined],
  [0o2770, { managed: false }, undefined],
  [0o2770, { managed: true }, undefined],
  [0o701, { managed: false }, 'others'],
  [0o701, { homeMode: '0700' }, undefined],
])('a home with mode %i under %o looks shared with: %s', (mode, options, whom) => {
  expect(record.suspectedShare(readDeclared(options), entry(mode))).toBe(whom)
})
