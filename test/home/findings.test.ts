import fs from 'node:fs'
import { expect, vi } from 'vitest'
import { at, dir, failure, file, modeOf } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const found = (home) => home.findings.map(({ path, code, exposure }) => [path, code, exposure])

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
  expect(await failure(() => home.createDir('www/public/img'))).toMatchObject({
    message: expect.stringMatching('node:fs'),
  })
  expect(await home.readFile('www/public/index.html', { encoding: 'utf8' })).toBe('old')
})
