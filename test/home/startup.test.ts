import fs from 'node:fs'
import { describe, expect, vi } from 'vitest'
import * as pfs from '../../src/index.ts'
import { createTempHome } from '../../src/testing/index.ts'
import { at, dir, failure, file, forms, link, modeOf, ownerOf, textOf } from '../rigs/files.ts'
import { DECLARED, open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('startup heals the home and its declared names, and touches nothing else', async () => {
    const { dir, env } = createTempHome({ app: 'acme', scenario: 'legacy' })
    const home = await api.openHome({ ...DECLARED, env })
    const names = ['', 'logs', 'sessions', 'config.json', 'auth.json', 'logs/app.log', '..']
    expect(names.map((name) => modeOf(`${dir}/${name}`))).toEqual([0o700, 0o700, 0o700, 0o600, 0o600, 0o644, 0o755])
    expect([home.dir, home.findings, fs.existsSync(home.path('.env'))]).toEqual([dir, [], false])
  })
})

test('a home that is a file, or under one, is an error', async () => {
  expect(await failure(() => open({ dir: file('f') }))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
  expect(await failure(() => open({ dir: at('f/h') }))).toMatchObject({ code: 'ENOTDIR', path: at('f/h') })
})

needs('root')("a declared owner takes over root's home but not a third account's", async () => {
  dir('h', 0o2775, 0, 1000)
  file('h/auth.json')
  await open({ owner: { uid: 1000, gid: 1000 } })
  expect([at('h'), at('h/auth.json')].map(ownerOf)).toEqual(['1000:1000', '1000:1000'])
  expect(await failure(() => open({ owner: { uid: 1001 } }))).toMatchObject({ code: 'ERR_FOREIGN_OWNER' })
  expect(textOf(at('h/auth.json'))).toBe('old')
})

test('a home is opened to others only after its secrets are closed', async () => {
  const token = file('h/auth.json')
  dir('h', 0o700)
  const seen = []
  const { chmodSync } = fs
  const spy = vi.spyOn(fs, 'chmodSync').mockImplementation((...args) => {
    chmodSync(...args)
    seen.push([modeOf(at('h')), modeOf(token)])
  })
  await open({ homeMode: '0701' }).finally(() => spy.mockRestore())
  expect(seen).toEqual([
    [0o700, 0o600],
    [0o701, 0o600],
  ])
})

test("a share's missing parents get the home mode, and a share that is a link keeps its target", async () => {
  file('h/www/index.html')
  link('h/public', 'www')
  const home = await open({ homeMode: '0701', dirs: ['a/pub'], shared: ['a/pub', 'public'] })
  await home.reconcile()
  expect([home.findings, ...['a', 'a/pub', 'www', 'www/index.html'].map((name) => modeOf(at('h', name)))]).toEqual([
    [],
    0o701,
    0o755,
    0o755,
    0o644,
  ])
})

needs('root')('an ancestor that is planted just before the home is made is refused', async () => {
  dir('tmp', 0o1777)
  const { mkdirSync } = fs
  const spy = vi.spyOn(fs, 'mkdirSync').mockImplementationOnce((path, mode) => {
    dir('tmp/x', 0o755, 1001)
    return mkdirSync(path, mode)
  })
  expect(await failure(() => open({ dir: at('tmp/x/h') }).finally(() => spy.mockRestore()))).toMatchObject({
    code: 'ERR_UNSAFE_ANCESTOR',
  })
})

test('a missing parent is made as it was declared, and the way to a linked share stays open', async () => {
  await open({ dir: at('m'), managed: true, dirs: ['keys/a'], secrets: ['keys'] })
  dir('h/www/site')
  link('h/site', 'www/site')
  await open({ homeMode: '0701', dirs: ['public/img', 'www'], shared: ['public', 'site'] })
  expect(['m/keys', 'h/public', 'h/public/img', 'h/www'].map((name) => modeOf(at(name)))).toEqual([
    0o700, 0o755, 0o755, 0o701,
  ])
})
