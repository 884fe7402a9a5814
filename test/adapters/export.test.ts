import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import path from 'node:path'
import * as tar from 'tar'
import { describe, expect } from 'vitest'
import {
  exportArchive,
  findArchives,
  openHome,
  prepareExportPath,
  prepareSqlite,
  resolvePolicy,
} from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { ALICE, ROOT, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@localhost', ...args], { cwd, stdio: 'ignore' })
const reasons = ({ skipped }) => Object.fromEntries(skipped.map(({ path, reason }) => [path, reason]))
const pack = (options = {}) => exportArchive(at('src'), { output: at('out/a.tar.gz'), ...options })

function members(archive) {
  const found = {}
  tar.list({
    file: archive,
    sync: true,
    onReadEntry: ({ path, mode, linkpath }) => Object.assign(found, { [path]: linkpath || mode }),
  })
  return found
}

describe('the destination', () => {
  const where = async (dir = undefined) => path.dirname(await prepareExportPath({ app: 'acme', name: 'work', dir }))
  const fallbacks = () => [
    `${process.env.HOME}/.acme-profile-exports`,
    `${process.env.TMPDIR}/acme-profile-exports-${process.getuid()}`,
  ]

  needs('git')('is the first that lies outside every checkout, and fails closed', async () => {
    expect(await where(at('plain'))).toBe(at('plain'))
    git(dir('repo'), 'init')
    git(at('repo'), 'commit', '--allow-empty', '-m', 'x')
    git(at('repo'), 'worktree', 'add', at('worktree'))
    for (const inside of [at('repo/a/b'), at('worktree/a'), `${link('link', dir('repo/sub'))}/a`])
      expect(await where(inside)).toBe(fallbacks()[0])
    git(process.env.HOME, 'init')
    expect(await where(at('repo/a'))).toBe(fallbacks()[1])
    git(process.env.TMPDIR, 'init')
    expect(await failure(() => where(at('repo/a')))).toMatchObject({
      code: 'ERR_INSIDE_CHECKOUT',
      message: expect.stringMatching('Pass output'),
    })
    expect(namesIn(at('repo'))).toEqual(['.git', 'sub'])
  })

  needs('git')('does not depend on the working directory', async () => {
    git(dir('repo'), 'init')
    const exportFrom = (cwd, home) =>
      runAs(
        ROOT,
        async ({ pfs }, cwd, dir) => {
          process.chdir(cwd)
          return (await (await pfs.openHome({ app: 'acme', dir })).exportArchive()).path
        },
        cwd,
        home,
      )
    expect(path.dirname(await exportFrom(at(), at('repo/home')))).toBe(fallbacks()[0])
    expect(path.dirname(await exportFrom(at('repo'), at('home')))).toBe(at('home/profile-exports'))
  })

  test('is owner-only from creation, even when managed, and never the same twice', async () => {
    const options = { app: 'acme', name: 'work', dir: at('d'), policy: resolvePolicy({ managed: true }) }
    const paths = await withUmask(0, () =>
      withoutChmod(async () => [
        await prepareExportPath(options),
        await prepareExportPath(options),
        (await exportArchive(dir('src'), options)).path,
      ]),
    )
    expect(new Set(paths).size).toBe(3)
    for (const each of paths) expect(path.basename(each)).toMatch(/^work-\d{4}-.*Z\.tar\.gz$/)
    expect([at('d'), ...paths].map(modeOf)).toEqual([0o700, 0o600, 0o600, 0o600])
    expect(await where(link('link', at('d')))).toBe(fallbacks()[0])
  })

  test('can be named, which replaces the file and leaves its directory', async () => {
    file('src/a')
    file('src/out.tgz')
    const result = await pack({ output: at('src/out.tgz') })
    expect([modeOf(at('src')), modeOf(result.path), Object.keys(members(result.path))]).toEqual([
      0o755,
      0o600,
      ['src/', 'src/a'],
    ])
  })

  test('refuses a bad name', async () => {
    for (const name of ['', '.', '..', '../x', 'a/b', 'a\\b', 'a\0', 'a\n\x1bb', 'x'.repeat(300)]) {
      expect(await failure(() => prepareExportPath({ app: 'acme', name }))).toMatchObject({ code: 'ERR_INVALID_PATH' })
    }
    expect(namesIn(process.env.HOME)).toEqual([])
  })
})

describe('the archive', () => {
  const LONG = `${'long-'.repeat(40)}/é 日本\n.txt`
  for (const [reader, rigs, extract] of [
    ['GNU tar', [], (file, cwd) => execFileSync('tar', ['-xzpf', file], { cwd })],
    ['bsdtar', ['bsdtar'], (file, cwd) => execFileSync('bsdtar', ['-xpf', file], { cwd })],
    ['node-tar', [], (file, cwd) => tar.extract({ file, cwd, strict: true })],
  ]) {
    needs(...rigs)(`is read by ${reader}`, async () => {
      const big = randomBytes(3_000_001)
      file('src/big', 0o644, { text: big })
      file('src/run.sh', 0o755)
      file('src/empty', 0o444, { text: '' })
      link('src/link', file(`src/${LONG}`))
      const result = await pack({ name: 'work' })
      await extract(result.path, dir('x'))
      expect(fs.readFileSync(at('x/work/big')).equals(big)).toBe(true)
      expect([fs.readlinkSync(at('x/work/link')), textOf(at('x/work/link'))]).toEqual([LONG, 'old'])
      expect(['', 'big', 'run.sh', 'empty'].map((name) => modeOf(at('x/work', name)))).toEqual([
        0o700, 0o600, 0o700, 0o600,
      ])
      expect(result).toMatchObject({ entries: 7, bytes: big.length + 6, skipped: [] })
    })
  }

  needs('linux')('keeps a name that is not UTF-8', async () => {
    const name = (root) => Buffer.concat([Buffer.from(`${root}/caf`), Buffer.of(0xe9)])
    fs.writeFileSync(name(dir('src')), 'latin')
    execFileSync('tar', ['-xf', (await pack()).path, '-C', dir('x')])
    expect(textOf(name(at('x/src')))).toBe('latin')
  })

  test('leaves out credentials and whatever else should not travel', async () => {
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

  test('of a home leaves out its secrets under every name, and its cache', async () => {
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

  test('leaves out what a credential or a secret directory links to', async () => {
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

  needs('root')('by root for an account holds nothing that is closed to that account', async () => {
    dir('h', 0o700, 1000)
    link('h/public', dir('www', 0o755, 33))
    link('h/data', dir('system'))
    const closed = [file('system/key', 0o600), file('h/roots', 0o600)]
    const home = await openHome({ app: 'acme', dir: at('h'), shared: ['public', 'data'] })
    for (const [i, exclude] of [['roots'], ['data/key']].entries()) {
      expect(await failure(() => home.exportArchive({ exclude }))).toMatchObject({
        code: 'ERR_FOREIGN_OWNER',
        path: closed[i],
      })
    }
    expect(reasons(await home.exportArchive({ exclude: ['roots', 'data/key'] }))).toMatchObject({
      public: 'outside-link',
    })
  })

  test('knows a prepared database by any name, and goes on if it vanishes', async () => {
    await prepareSqlite(at('src/state'))
    expect(await failure(pack)).toMatchObject({ code: 'ERR_NEEDS_BACKUP' })
    const backupSqlite = (source, target) => fs.copyFileSync(fs.rmSync(source) ?? source, target)
    expect(reasons(await pack({ backupSqlite }))).toEqual({ state: 'vanished' })
  })

  test('takes a database only through backupSqlite', async () => {
    for (const name of ['a.db', 'a.db-journal', 'b.SQLITE3', 'state', 'state-wal']) file(`src/${name}`)
    expect(await failure(pack)).toMatchObject({
      code: 'ERR_NEEDS_BACKUP',
      message: expect.stringMatching('VACUUM INTO'),
    })
    expect(await failure(() => pack({ backupSqlite() {} }))).toMatchObject({ code: 'ERR_NO_OUTPUT' })
    expect(await failure(() => pack({ backupSqlite: () => Promise.reject(new Error('locked')) }))).toMatchObject({
      message: 'locked',
    })
    expect(namesIn(at('out'))).toEqual([])
    const result = await pack({
      backupSqlite(source, target) {
        expect(path.dirname(target)).toBePrivateTree()
        fs.writeFileSync(target, path.basename(source))
      },
    })
    await tar.extract({ file: result.path, cwd: at() })
    expect(['a.db', 'b.SQLITE3', 'state'].map((name) => textOf(at('src', name)))).toEqual([
      'a.db',
      'b.SQLITE3',
      'state',
    ])
    expect([reasons(result), namesIn(at('out'))]).toEqual([
      { 'a.db-journal': 'sidecar', 'state-wal': 'sidecar' },
      ['a.tar.gz'],
    ])
  })

  test('survives files that vanish, grow or shrink', async () => {
    const big = file('src/big', 0o644, { text: randomBytes(16 << 20) })
    file('src/gone')
    const exclude = (name) => name === 'gone' && Boolean(fs.rmSync(at('src/gone')))
    for (const [size, expected] of [
      [20 << 20, { gone: 'vanished' }],
      [1, { big: 'truncated' }],
    ]) {
      const resize = (name) => exclude(name) || (name === 'big' && !setImmediate(() => fs.truncateSync(big, size)))
      const result = await pack({ exclude: resize })
      expect(reasons(result)).toEqual(expected)
      expect(execFileSync('tar', ['-tf', result.path], { encoding: 'utf8' })).toBe('src/\nsrc/big\n')
    }
  })

  test('reports progress, and a signal stops it with nothing left', async () => {
    fs.truncateSync(file('src/big'), 2 ** 32)
    const stop = new AbortController()
    const onProgress = ({ bytes }) => bytes > 0 && stop.abort()
    expect(await failure(() => pack({ onProgress, signal: stop.signal }))).toMatchObject({ name: 'AbortError' })
    expect(namesIn(at('out'))).toEqual([])
  })

  test('takes flat memory', async () => {
    fs.truncateSync(file('src/big'), 2 ** 29)
    const grown = await runAs(
      ROOT,
      async ({ pfs }, source, output) => {
        const before = process.resourceUsage().maxRSS
        await pfs.exportArchive(source, { output })
        return (process.resourceUsage().maxRSS - before) / 1024
      },
      at('src'),
      at('out.tgz'),
    )
    expect(grown).toBeLessThan(200)
  })

  needs('root')('fails, naming the file, rather than leave out one that it may not read', async () => {
    const path = file('src/roots', 0o600)
    const result = await tryAs(
      ALICE,
      ({ pfs }, source, output) => pfs.exportArchive(source, { output }),
      at('src'),
      `${dir('out', 0o700, 1000)}/a.tgz`,
    )
    expect([result.code, result.path, namesIn(at('out'))]).toEqual(['EACCES', path, []])
  })
})

test('findArchives lists archive names in any case, outside .git and node_modules', async () => {
  for (const name of [
    'b.TGZ',
    'a/x.Tar.Gz',
    'dir.tgz/inner',
    '.git/x.tgz',
    'a/node_modules/x.tgz',
    'x.tar',
    'x.gz',
    'x.tgz.txt',
  ])
    file(name)
  link('link', 'a')
  expect(await findArchives(at())).toEqual(['a/x.Tar.Gz', 'b.TGZ', 'dir.tgz'])
})
