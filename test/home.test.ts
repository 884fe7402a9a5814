import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { describe, expect, vi } from 'vitest'
import * as pfs from '../src/index.ts'
import { createTempHome } from '../src/testing/index.ts'
import { at, dir, failure, file, finishFile, forms, link, modeOf, namesIn, ownerOf, textOf } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'

const test = needs()
const DECLARED = { app: 'acme', dirs: ['logs', 'sessions'], files: ['config.json'], secrets: ['auth.json', '.env'] }
const open = (options = {}) => pfs.openHome({ ...DECLARED, dir: at('h'), onFinding() {}, ...options })
const found = (home) => home.findings.map(({ path, code, exposure }) => [path, code, exposure])

describe.each(forms(pfs))('%s form', (form, api) => {
  test('startup heals the home and its declared names, and touches nothing else', async () => {
    const { dir, env } = createTempHome({ app: 'acme', scenario: 'legacy' })
    const home = await api.openHome({ ...DECLARED, env })
    const names = ['', 'logs', 'sessions', 'config.json', 'auth.json', 'logs/app.log', '..']
    expect(names.map((name) => modeOf(`${dir}/${name}`))).toEqual([0o700, 0o700, 0o700, 0o600, 0o600, 0o644, 0o755])
    expect([home.dir, home.findings, fs.existsSync(home.path('.env'))]).toEqual([dir, [], false])
  })

  test('the file methods carry the policy and the declared secrets', async () => {
    const home = new Map(forms(await open({ managed: true, secrets: ['auth.json', 'keys/'] }))).get(form)
    await home.createDir('made')
    await home.writeFile('./auth.json', 'token', { secret: false })
    await home.writeFile('keys/a', 'key')
    await home.writeFile('plain', 'x')
    await home.writeFile('asked', 'x', { secret: true })
    await finishFile(await home.openFile('auth.json.bak', 'w'))
    const names = ['made', 'auth.json', 'keys', 'keys/a', 'plain', 'asked', 'auth.json.bak']
    expect(names.map((name) => modeOf(at('h', name)))).toEqual([0o755, 0o600, 0o700, 0o600, 0o644, 0o600, 0o600])
    expect(await home.readFile('auth.json', { encoding: 'utf8' })).toBe('token')
  })
})

test('the directory is dir, else ACME_HOME, else ~/.acme', async () => {
  const { HOME } = process.env
  const where = async (value, dir = undefined) => (await open({ dir, env: { ACME_HOME: value } })).dir
  expect(await where(at('env'), at('option'))).toBe(at('option'))
  expect(await where(` ${at('env')}/\r`)).toBe(at('env'))
  expect(await where('~/state')).toBe(`${HOME}/state`)
  expect(await where(' ')).toBe(`${HOME}/.acme`)
  for (const value of ['~bob/x', '"/srv/acme"', '$HOME/.acme'])
    expect(await failure(() => where(value))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(await failure(() => pfs.openHome({ dir: at('x') }))).toMatchObject({ code: 'ERR_INVALID_POLICY' })
})

test('every directory that is made inside a secret is owner-only, whatever the home mode', async () => {
  const home = await open({ homeMode: '0701', secrets: ['a/credentials'] })
  await home.writeFile('a/credentials/wa/creds.json', 'x')
  expect(['a', 'a/credentials', 'a/credentials/wa'].map((name) => modeOf(at('h', name)))).toEqual([0o701, 0o700, 0o700])
})

test('a name that leaves the home is refused', async () => {
  const home = await open()
  expect([home.path(), home.path('a', '../b/'), home.path(at('h/c')), home.path('..d')]).toEqual([
    at('h'),
    at('h/b'),
    at('h/c'),
    at('h/..d'),
  ])
  for (const name of ['..', '../x', 'a/../../x', '/etc/passwd', at('h2'), '', 'a\0']) {
    for (const call of [
      () => home.path(name),
      () => home.writeFile(name, 'x'),
      () => open({ dir: at('new'), dirs: [name] }),
    ]) {
      expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_PATH' })
    }
  }
  expect(await failure(() => home.mediaCache('../logs'))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(namesIn(at())).toEqual(['h'])
})

test('only declared names may be links', async () => {
  link('h/logs', dir('disk'))
  link('h/other', file('target'))
  const home = await open()
  await home.writeFile('logs/a', 'x')
  expect(at('disk')).toBePrivateTree()
  expect(await failure(() => home.readFile('other'))).toMatchObject({ code: 'ERR_SYMLINK' })
})

test('trouble with a declared name is a finding, and by default one warning', async () => {
  file('h/logs')
  fs.linkSync(file('store'), at('h/config.json'))
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  const home = await open({ onFinding: undefined })
  expect(found(home)).toEqual([
    [at('h/config.json'), 'hard-link', 'shielded'],
    [at('h/logs'), 'unverified', 'shielded'],
  ])
  expect(warn.mock.calls.map(([text]) => text.split('\n').length)).toEqual([2])
  const seen = []
  await open({ onFinding: (finding) => seen.push(finding) })
  expect([seen, warn.mock.calls.length]).toEqual([home.findings, 1])
  warn.mockRestore()
})

test('a home that is a file, or under one, is an error', async () => {
  expect(await failure(() => open({ dir: file('f') }))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
  expect(await failure(() => open({ dir: at('f/h') }))).toMatchObject({ code: 'ENOTDIR', path: at('f/h') })
})

test('a managed home is a finding only if it is open to everyone', async () => {
  dir('h', 0o770)
  file('h/config.json')
  expect(found(await open({ managed: true }))).toEqual([])
  dir('h', 0o775)
  expect(found(await open({ managed: true }))).toEqual([[at('h'), 'open-mode', 'listable']])
  expect(at('h')).toHaveMode(0o775)
})

test('a share that narrowing has just cut off is a finding, once', async () => {
  dir('h/public')
  const { findings } = await open({ shared: ['public', 'absent'] })
  expect(findings).toMatchObject([{ path: at('h/public'), message: expect.stringMatching('ACME_HOME_MODE=0701') }])
  expect(at('h/public')).toHaveMode(0o755)
  expect(found(await open({ shared: ['public'] }))).toEqual([])
})

test('under a home mode, open entries directly in the home are findings, and shares are left', async () => {
  file('h/notes')
  file('h/www/public/index.html')
  dir('h/closed', 0o700)
  const home = await open({ homeMode: '0701', dirs: ['www', 'fresh'], shared: ['www/public', 'fresh'] })
  expect(found(home)).toEqual([[at('h/notes'), 'open-mode', 'by-name']])
  expect(await home.reconcile()).toMatchObject({ ok: true, total: 0, changed: 1 })
  expect(['', 'www', 'www/public', 'fresh'].map((name) => modeOf(at('h', name)))).toEqual([0o701, 0o701, 0o755, 0o755])
  expect(await failure(() => home.writeFile('www/public/index.html', 'x'))).toMatchObject({
    message: expect.stringMatching('writeSharedFile'),
  })
  expect(await home.readFile('www/public/index.html', { encoding: 'utf8' })).toBe('old')
})

test('a repair narrows declared secrets where the policy leaves other files', async () => {
  const home = await open({ container: true })
  const files = [file('h/auth.json'), file('h/other')]
  await home.reconcile()
  expect(files.map(modeOf)).toEqual([0o600, 0o644])
})

needs('root')(
  "root creates a home under an account's own home directory for that account, and elsewhere for itself",
  async () => {
    const HOME = dir('alice', 0o755, 1000, 50)
    const home = await open({ dir: undefined, env: { HOME, ACME_HOME: '~/.config/acme' } })
    expect([`${HOME}/.config`, home.dir, home.path('logs')].map(ownerOf)).toEqual(Array(3).fill('1000:50'))
    expect(ownerOf((await open({ dir: `${dir('web', 0o755, 33)}/acme` })).dir)).toBe('0:0')
  },
)

needs('root')("a declared owner takes over root's home but not a third account's", async () => {
  dir('h', 0o2775, 0, 1000)
  file('h/auth.json')
  await open({ owner: { uid: 1000, gid: 1000 } })
  expect([at('h'), at('h/auth.json')].map(ownerOf)).toEqual(['1000:1000', '1000:1000'])
  expect(await failure(() => open({ owner: { uid: 1001 } }))).toMatchObject({ code: 'ERR_FOREIGN_OWNER' })
  expect(textOf(at('h/auth.json'))).toBe('old')
})

test('mistakes that would leak are refused', async () => {
  for (const options of [{ secret: ['token'] }, { policy: pfs.resolvePolicy() }, { secrets: 'token' }]) {
    expect(await failure(() => open(options))).toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  }
  expect(await failure(() => open({ secrets: ['*.pem'] }))).toMatchObject({
    message: expect.stringMatching('no wildcards'),
  })
  const home = await open()
  expect(await failure(() => home.readFile('config.json', { policy: home.policy }))).toMatchObject({
    code: 'ERR_INVALID_ARGUMENT',
  })
  expect(await failure(() => home.sqlite('file:chat.db'))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect([await home.sqlite(':memory:'), namesIn(home.dir)]).toEqual([':memory:', ['logs', 'sessions']])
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

test('an audit and a repair reach the target of a linked secret', async () => {
  link('h/auth.json', file('dotfiles/auth.json'))
  const home = await open()
  fs.chmodSync(at('dotfiles/auth.json'), 0o644)
  expect(await home.audit()).toMatchObject({ ok: false, findings: [{ path: at('h/auth.json'), mode: 0o644 }] })
  expect((await home.audit()).findings[0].remedy).toBeUndefined()
  link('h/.env', at('fifo'))
  execFileSync('mkfifo', ['-m', '666', at('fifo')])
  expect(await home.reconcile()).toMatchObject({ ok: true, total: 0, changed: 1 })
  expect(at('dotfiles/auth.json')).toHaveMode(0o600)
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
