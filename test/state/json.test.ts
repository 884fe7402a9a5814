import fs from 'node:fs'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { expect } from 'vitest'
import { openHome } from '../../src/index.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, failure, file, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const open = () => openHome({ app: 'acme', dir: at('h'), secrets: ['auth.json'] })
const save = (text) => file('h/auth.json', 0o600, { text })
const VALUE = { token: 'hunter2é', scopes: ['a // b', 1.5] }
const TEXT = `${JSON.stringify(VALUE, null, 2)}\n`

test('a value is written with two-space indents and a final newline, as it was at the call', async () => {
  const home = await open()
  const value = structuredClone(VALUE)
  const writing = home.writeJson('auth.json', value)
  value.token = 'changed'
  expect(await home.readJson('auth.json')).toEqual(VALUE)
  expect({ text: textOf(at('h/auth.json')), mode: (await writing).mode }).toEqual({ text: TEXT, mode: 0o600 })
})

test('a file reads the same however an editor saved it, and a missing or blank one is undefined', async () => {
  const home = await open()
  expect([await home.readJson('auth.json'), await home.readJson('no/such')]).toEqual([undefined, undefined])
  for (const [text, value] of [
    [`\ufeff${TEXT}`, VALUE],
    [TEXT.replaceAll('\n', '\r\n'), VALUE],
    [`\n${TEXT.replaceAll('  ', '\t')} \n\n`, VALUE],
    ...['', ' \r\n', '\ufeff'].map((blank) => [blank, undefined]),
    ['null', null],
  ]) {
    save(text)
    expect(await home.readJson('auth.json')).toEqual(value)
  }
})

test('anything else is an error that names the cause, holds no byte of the file, and is never overwritten', async () => {
  const home = await open()
  for (const [text, cause] of [
    [Buffer.from(`\ufeff${TEXT}`, 'utf16le'), 'UTF-16'],
    [Buffer.from(TEXT.replace('é', ''), 'utf16le'), 'UTF-16'],
    [Buffer.from(TEXT, 'latin1'), 'Save it as UTF-8'],
    [Buffer.alloc(40), 'NUL'],
    [TEXT.replace('{', '{\n  // hunter2'), 'line 2 has a comment'],
    [TEXT.replace('1.5', '1.5,'), 'line 5 has a trailing comma'],
    [TEXT.replace('"hunter2é"', "'hunter2'"), 'line 2 has a quotation mark'],
    [TEXT.replace('"token"', 'hunter2'), 'line 2 has a key without quotes'],
    [TEXT.replace('é",', 'é"'), 'line 2 has two values'],
    [TEXT.replace('1.5', 'NaN'), 'line 5 has a value from another language'],
    [`\`\`\`json\n${TEXT}`, 'line 1 has a Markdown'],
    [TEXT.replace('"hunter2é"', 'hunter2'), 'line 2 has text without quotes'],
    [TEXT.replace('é', '\\Users'), 'line 2 has a backslash'],
    [TEXT.replace(': ', ':\u00a0'), 'line 2 has a character'],
    [`{"a":"${'\\"k\\":1,'.repeat(500_000)}`, 'it ends before'],
    [TEXT.slice(0, 18), 'it ends before'],
    ['{"hunter2"}', 'syntax'],
  ]) {
    const path = save(text)
    for (const call of [() => home.readJson('auth.json'), () => home.updateJson('auth.json', () => ({}))]) {
      const error = await failure(call)
      expect(error).toMatchObject({ code: 'ERR_INVALID_JSON', path, message: expect.stringContaining(cause) })
      expect(inspect(error, { showHidden: true, depth: 9 })).not.toMatch(/hunter|token/)
    }
    expect(fs.readFileSync(path)).toEqual(Buffer.from(text))
  }
})

test('no damage to a file gets a piece of it into an error', async () => {
  const home = await open()
  const text = JSON.stringify({ ZQXJ: ['ZQXJ ZQXJ', { ZQXJ: 'ZQXJ' }] }, null, 1)
  const splices = fc.tuple(fc.nat(text.length), fc.nat(6), fc.constantFrom('', '"', ',', '\\', 'ZQXJ', '\n', '}'))
  let errors = 0
  for (const [start, cut, insert] of fc.sample(splices, { seed: 13, numRuns: 300 })) {
    save(text.slice(0, start) + insert + text.slice(start + cut))
    await home.readJson('auth.json').catch((error) => {
      errors++
      expect(inspect(error, { showHidden: true }).replaceAll(at('h'), '')).not.toMatch(/ZQ|QX|XJ/)
    })
  }
  expect(errors).toBeGreaterThan(100)
})

test('an update resolves to the value, and writes only one that differs', async () => {
  const home = await open()
  expect(await home.updateJson('auth.json', (auth) => ({ was: typeof auth }))).toEqual({ was: 'undefined' })
  const path = save('{"n":1}')
  expect(await home.updateJson('auth.json', async (auth) => ({ ...auth }))).toEqual({ n: 1 })
  expect(textOf(path)).toBe('{"n":1}')
  await home.updateJson('auth.json', (auth) => Object.assign(auth, { n: 2 }))
  expect(textOf(path)).toBe('{\n  "n": 2\n}\n')
})

test('a forgotten return, a value that JSON would empty, and a number that it would round all lose nothing', async () => {
  const home = await open()
  const path = save(TEXT)
  const cycle = {}
  cycle.hunter2 = cycle
  const unfit = [
    undefined,
    new Map([[1, 2]]),
    { n: 1n },
    cycle,
    () => {},
    new Response('{}'),
    new Error('hunter2'),
    [{ a: Promise.resolve() }],
  ]
  for (const call of [
    ...[...unfit, null, 'hunter2', 5, new Date(), Buffer.of(1)].map(
      (value) => () => home.updateJson('auth.json', () => value),
    ),
    ...[...unfit, Promise.resolve({})].map((value) => () => home.writeJson('auth.json', value)),
  ]) {
    expect(await failure(call)).toMatchObject({
      code: 'ERR_INVALID_ARGUMENT',
      message: expect.not.stringMatching('hunter2'),
    })
  }
  expect(textOf(path)).toBe(TEXT)

  const change = (auth) => ({ ...auth, more: true })
  save('{\n"chat": 1234567890123456789}')
  expect(await failure(() => home.updateJson('auth.json', change))).toMatchObject({
    code: 'ERR_INVALID_JSON',
    message: expect.stringMatching('line 2.*round.*quotes'),
  })
  save('{"far": 1e999}')
  expect(await failure(() => home.updateJson('auth.json', change))).toMatchObject({ code: 'ERR_INVALID_JSON' })
  save('{"chat": "1234567890123456789", "us": 1798900000123456, "ratio": 0.30000000000000004}')
  expect(await home.updateJson('auth.json', change)).toMatchObject({ us: 1798900000123456, more: true })
})

test('four processes that each add 25 keys to one file keep all 100', async () => {
  async function add({ pfs }, dir, id, when) {
    const home = await pfs.openHome({ app: 'acme', dir, secrets: ['auth.json'] })
    await new Promise((resolve) => setTimeout(resolve, when - Date.now()))
    for (let i = 0; i < 25; i++) await home.updateJson('auth.json', (auth) => ({ ...auth, [`${id}${i}`]: i }))
  }
  const when = Date.now() + 500
  await Promise.all([...'abcd'].map((id) => runAs(ROOT, add, at('h'), id, when)))
  expect({ keys: Object.keys(JSON.parse(textOf(at('h/auth.json')))).length, names: namesIn(at('h')) }).toEqual({
    keys: 100,
    names: ['auth.json'],
  })
})
