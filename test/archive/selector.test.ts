import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { openHome } from '../../src/index.ts'
import { members, pack, reasons } from '../rigs/archive.ts'
import { at, dir, failure, file, link } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('an export leaves out credentials and whatever else should not travel', async () => {
  const credentials = [
    'auth.json',
    'a/b/AUTH.JSON',
    'auth.json.bak',
    'auth.json~',
    '.auth.json.swp',
    'auth (1).json',
    '.env',
    'a/.env.local',
    '.envrc',
    ...['prod.env', 'prod.env.bak', 'prod.env~', 'Copy of auth.json', '#.env#', '..env.swp'],
  ]
  const kept = [
    'author.json',
    '.environment',
    'notes',
    'notes-journal',
    'release.tar.gz',
    'chat-2027-01-02T10-00-00-000Z.jsonl',
    'private-fs-shell-notes.md',
  ]
  for (const name of [
    ...credentials,
    ...kept,
    'chrome/Local State',
    'firefox/cookies.sqlite',
    '.private-fs-1.tmp',
    'private-fs-shell.vars',
    'w-2027-01-01T00-00-00-000Z.tar.gz',
    'skip/x',
  ])
    file(`src/${name}`)
  execFileSync('mkfifo', [at('src/fifo')])
  link('src/out', '../outside')
  link('src/via', 'out')
  link('src/dangling', 'host-123')
  const result = await pack({ exclude: ['./skip/'] })
  expect(reasons(result)).toEqual({
    ...Object.fromEntries(credentials.map((name) => [name, 'credential'])),
    ...{
      chrome: 'browser-profile',
      firefox: 'browser-profile',
      '.private-fs-1.tmp': 'staged',
      'private-fs-shell.vars': 'snapshot',
    },
    ...{
      'w-2027-01-01T00-00-00-000Z.tar.gz': 'export',
      skip: 'excluded',
      fifo: 'special-file',
      out: 'outside-link',
      via: 'outside-link',
    },
  })
  expect(Object.keys(members(result.path)).sort()).toEqual(
    ['', 'a/', 'a/b/', 'dangling', ...kept].map((name) => `src/${name}`).sort(),
  )
})

test('include overrides, also deep in what is left out, but not for credentials below it', async () => {
  for (const name of [
    '.env',
    'one/Local State',
    'one/auth.json',
    'two/Local State',
    'two/Default/Bookmarks',
    'two/Default/Cookies',
  ])
    file(`src/${name}`)
  const { path } = await pack({ include: ['.env', 'one', 'two/Default/Bookmarks'] })
  expect(
    Object.keys(members(path))
      .filter((name) => !name.endsWith('/'))
      .sort(),
  ).toEqual(['src/.env', 'src/one/Local State', 'src/two/Default/Bookmarks'])
})

test('an export of a home leaves out its secrets under every name, and its cache', async () => {
  link('h/token', file('h/vault/real'))
  link('h/notes', dir('disk'))
  fs.linkSync(file('h/key'), at('h/hard'))
  link('h/disk-key', file('disk/k'))
  link('h/config', 'vault/real')
  for (const name of ['h/token.bak', 'h/vault/real.1', 'h/key-wal', 'h/cache/x', 'h/keyboard', 'disk/n']) file(name)
  const home = await openHome({
    app: 'acme',
    dir: at('h'),
    dirs: ['notes'],
    files: ['config'],
    secrets: ['token', 'key', 'disk-key'],
    onFinding() {},
  })
  await home.shellSnapshot()
  await home.exportArchive()
  expect(Object.keys(members((await home.exportArchive()).path)).sort()).toEqual([
    'acme/',
    'acme/keyboard',
    'acme/notes/',
    'acme/notes/n',
    'acme/vault/',
  ])
})

test('an export leaves out what a credential or a secret directory links to', async () => {
  link('h/keys/id', file('h/a/id'))
  fs.linkSync(file('h/keys/k'), at('h/a/hard'))
  link('h/z/auth.json', file('h/a/work.json'))
  link('h/config', file('project/.env'))
  link('h/data', dir('disk'))
  link('h/keys/up', '..')
  link('disk/.env', file('disk/prod.txt'))
  for (const name of ['h/.token.swp', 'h/token', 'disk/sessions/1']) file(name)
  const home = await openHome({
    app: 'acme',
    dir: at('h'),
    dirs: ['data/sessions'],
    files: ['config'],
    secrets: ['keys', 'token'],
  })
  const files = async (options) =>
    Object.keys(members((await home.exportArchive(options)).path)).filter((name) => !name.endsWith('/'))
  expect(await files()).toEqual(['acme/data/sessions/1'])
  expect(await files({ include: (name) => /token|keys/.test(name) })).toEqual(['acme/data/sessions/1'])
  expect(await files({ exclude: ['z'] })).toEqual(['acme/data/sessions/1'])
  expect(await files({ include: ['token'] })).toContain('acme/token')
  for (const option of ['include', 'exclude']) {
    expect(await failure(() => files({ [option]: async () => false }))).toMatchObject({
      code: 'ERR_INVALID_ARGUMENT',
    })
  }
})
