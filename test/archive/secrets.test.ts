import { execFileSync } from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import fs from 'node:fs'
import { expect } from 'vitest'
import { STORES } from '../../src/archive/credentials.ts'
import { copyPrivate, exportArchive, openHome } from '../../src/index.ts'
import { members, pack, reasons } from '../rigs/archive.ts'
import { ALICE, BOB, runAs, TEAM } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, link, modeOf, textOf } from '../rigs/files.ts'
import { caseless } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const open = (options) => openHome({ app: 'acme', dir: at('src'), onFinding() {}, ...options })
const filesIn = ({ path }) =>
  Object.keys(members(path))
    .flatMap((name) => (name.endsWith('/') ? [] : name.replace(/^[^/]+\//, '')))
    .sort()

/** Lays out both lists, and expects that only the second is exported. */
async function expectOnly(out, kept, options = {}, exporting = {}) {
  for (const name of [...out, ...kept]) if (!fs.existsSync(at('src', name))) file(`src/${name}`)
  expect(filesIn(await (await open(options)).exportArchive(exporting))).toEqual([...kept].sort())
}

test('a secret without a slash stays out at any depth with its copies, and ./name at the top only', () =>
  expectOnly(
    [
      'calendar_token.json',
      'snapshots/2027-01-01/calendar_token.json',
      'calendar_token.bak.json',
      'a/calendar_token.json-2',
      'calendar_token (1).json',
      'top',
      'b/key',
    ],
    ['calendar_tokens.json', 'a/top', 'a/b/key', 'calendar_token.txt'],
    { secrets: ['calendar_token.json', './top', 'b/key'] },
  ))

test('patterns keep secrets out and owner-only, and never permit a link', async () => {
  const secrets = ['profiles/*/token.json', '*.pem']
  link('src/profiles/linked/token.json', file('target'))
  await expectOnly(
    ['profiles/.a/token.json', 'profiles/b/token.json.bak', 'deep/x.pem', 'y.pem'],
    ['profiles/token.json'],
    { secrets },
  )
  const home = await open({ secrets, managed: true })
  expect(['src/profiles/.a/token.json', 'src/y.pem', 'target'].map((name) => modeOf(at(name)))).toEqual([
    0o600, 0o600, 0o644,
  ])
  expect((await home.writeFile('new/z.pem', 'x')).mode).toBe(0o600)
  expect(await failure(() => home.readFile('profiles/linked/token.json'))).toMatchObject({ code: 'ERR_SYMLINK' })
})

test('exclude and include take patterns, but only a literal include admits a secret or a credential', async () => {
  const out = ['a/x.log', 'cache/c.bin', 'auth.json', 'token.json', '.ssh/config.json', '.aws/other.json']
  const kept = ['cache/deep/c.json', '.aws/config', 'b.log.txt']
  await expectOnly(
    out,
    kept,
    { secrets: ['token.json'] },
    { exclude: ['**/*.log'], include: ['**/*.json', '.aws/config'] },
  )
  const home = await open({ secrets: ['token.json'] })
  expect(filesIn(await home.exportArchive({ include: (name) => name.endsWith('.json') }))).toEqual([
    'a/x.log',
    'b.log.txt',
  ])
})

test('well-known stores, private keys and their copies stay out, and the manual lists them all', async () => {
  const { privateKey, publicKey } = generateKeyPairSync('ed25519')
  file('src/deploy', 0o600, { text: privateKey.export({ type: 'pkcs8', format: 'pem' }) })
  file('src/notes.txt', 0o600, { text: '\ufeff\r\n-----BEGIN OPENSSH PRIVATE KEY-----\r\n' })
  file('src/deploy.pub', 0o600, { text: publicKey.export({ type: 'spki', format: 'pem' }) })
  link('src/linked/.ssh', dir('src/keyring'))
  await expectOnly(
    [
      ...STORES.map((name, i) => `all/${i}/${name}`),
      '.ssh/id_ed25519',
      '.aws/credentials',
      '.ssh.bak/x',
      '.NETRC',
      'prod.env.save',
      'oauth_creds.old.json',
      '.docker/config.json~',
      'keyring/id',
      '.env.example.bak',
    ],
    ['deploy.pub', 'config.json', 'hosts.yml', '.aws-sam/build', '.env.example', '.env.sample', '.env.template'],
  )
  expect(STORES.filter((name) => !textOf('docs/archives.md').includes(`\`${name}\``))).toEqual([])
})

test('JSON with "auth" in its name goes in unless a key in it holds a credential', async () => {
  const json = (name, value) => file(`src/${name}`, 0o600, { text: JSON.stringify(value) }).slice(at('src/').length)
  await expectOnly(
    [
      json('google-auth.json', { a: [{ refresh_token: 'x' }] }),
      json('auth.work.json', { apiKey: 'x' }),
      json('my-auth.json', { tokens: { id: 'x' } }),
      json('auth.json', {}),
      'broken-auth.json',
    ],
    [
      json('sessions/fix-auth-bug.json', { text: 'a token', max_tokens: 5, keywords: ['a'] }),
      json('skills/auth.schema.json', { properties: { token: { type: 'string' } } }),
    ],
  )
})

test('what a home wrote as a secret stays out for a later process, a copy, and an export of what is above or below', async () => {
  const home = await open({ dir: at('src/home') })
  const secret = { secret: true }
  await home.writeFile('token.json', 'x', secret)
  await home.writeJson('token.json', {}, secret)
  await home.updateJson('sub/a*b', () => ({}), secret)
  await home.appendFile('log', 'x', secret)
  await finishFile(await home.openFile('opened', 'w', secret))
  await home.createDir('vault', secret)
  await home.copyIn(file('old'), 'copied', secret)
  for (const name of ['vault/f', 'token.json.bak', 'sub/aXb', 'sub/token.json']) file(`src/home/${name}`)
  expect(textOf(at('src/home/.private-fs-secrets')).match(/token/g)).toHaveLength(1)
  await copyPrivate(at('src/home'), at('copy'))
  const kept = ['sub/aXb', 'sub/token.json']
  const exported = (source) => exportArchive(source, { output: at('out.tgz') }).then(filesIn)
  expect(await exported(at('src/home'))).toEqual(kept)
  expect(await exported(at('copy'))).toEqual(kept)
  expect(await exported(at('src'))).toEqual(kept.map((name) => `home/${name}`))
  expect(await exported(at('src/home/sub'))).toEqual(['aXb', 'token.json'])
})

test('a secret that is first written during an export stays out of it', async () => {
  const home = await open()
  for (const name of ['a', 'z']) file(`src/${name}`, 0o600)
  const exclude = (name) => void (name === 'a' && home.writeFileSync('z', 'token', { secret: true }))
  expect(reasons(await pack({ exclude }))).toEqual({ z: 'secret' })
})

test("a list that can't be read fails the export, and does not stop a secret from being saved", async () => {
  const home = await open()
  for (const text of ['{"version":1,"na', '{"version":2,"name":"x"}']) {
    const path = file('src/.private-fs-secrets', 0o600, { text })
    await home.writeFile(`token${text.length}`, 'x', { secret: true })
    expect(await failure(pack)).toMatchObject({
      code: 'ERR_INVALID_JSON',
      path,
      message: expect.stringMatching('Line 1'),
    })
  }
})

needs('root')('the members of a managed home share its list, whatever their umask', async () => {
  dir('src', 0o2770, 1000, TEAM)
  for (const account of [ALICE, BOB]) {
    const save = ({ pfs }, dir) =>
      pfs.openHomeSync({ app: 'acme', dir, managed: true }).writeFile(`${process.getuid()}`, 'x', { secret: true })
    await runAs({ ...account, groups: [TEAM], umask: 0o077 }, save, at('src'))
  }
  expect(reasons(await pack())).toEqual({
    '.private-fs-secrets': 'record',
    '.private-fs.json': 'record',
    1000: 'secret',
    1001: 'secret',
  })
})

needs(
  'mounts',
  'bindfs',
  'lowntfs-3g',
)('another letter case is the same secret only where the file system takes it so', async () => {
  const exported = async ({ pfs, fs }, dir, output) => {
    const home = await pfs.openHome({ app: 'acme', dir, secrets: ['Token.json'], skipChmod: true, onFinding() {} })
    fs.writeFileSync(home.path('token.json'), 'x')
    return (await home.exportArchive({ output })).entries
  }
  const space = await caseless(dir('disk'))
  expect([
    await runAs(space, exported, at('disk/h'), at('a.tgz')),
    await runAs(space, exported, at('h'), at('a.tgz')),
  ]).toEqual([1, 2])
})

test('earlier exports stay out under any name, also those of the first format, and other archives go in', async () => {
  const home = await open()
  file('src/notes/a')
  dir('src/notes', 0o700)
  execFileSync('tar', ['--numeric-owner', '-czf', at('src/notes.tar.gz'), '-C', at('src'), 'notes'])
  file('src/backups/old.bin', 0o600, { text: fs.readFileSync('test/fixtures/export-format-1.bin') })
  await home.exportArchive({ output: at('src/backups/monday') })
  await home.exportArchive()
  expect(filesIn(await home.exportArchive({ output: at('src/backups/tuesday.tgz'), include: ['**'] }))).toEqual([
    'notes.tar.gz',
    'notes/a',
  ])
})

needs('linux')('the work of startup and of an export grows in step with the number of declared names', async () => {
  async function count({ pfs, fs }, dir, size) {
    const secrets = Array.from({ length: size }, (_, i) => `s${i}`)
    fs.mkdirSync(dir)
    for (const name of secrets)
      for (const each of [name, `plain${name}`]) fs.writeFileSync(`${dir}/${each}`, '', { mode: 0o600 })
    // Comparing each name with every other would go through these.
    let calls = 0
    for (const name of ['startsWith', 'toLowerCase', 'includes']) {
      const real = String.prototype[name]
      String.prototype[name] = function (...args) {
        calls++
        return real.apply(this, args)
      }
    }
    await (await pfs.openHome({ app: 'acme', dir, secrets, files: secrets })).exportArchive()
    return calls
  }
  const [small, large] = [await runAs({}, count, at('a'), 400), await runAs({}, count, at('b'), 2000)]
  expect(large / small).toBeLessThan(6)
})

test('a secret or a store is known behind a linked directory, and under the name of a backup', () => {
  link('src/.docker', dir('dk'))
  link('src/gh', 'dot/ghc')
  link('src/profiles/w', '../store/w')
  for (const name of ['dk/config.json', 'src/dot/ghc/hosts.yml']) file(name)
  file('src/auth.bak.json', 0o600, { text: '{"jwt":"x"}' })
  const out = [
    'store/w/token.json',
    '.aws-backup/config',
    '.ssh-2026/config',
    '.docker.bak/config.json',
    '.aws/credentials',
  ]
  return expectOnly(
    out,
    ['gh', 'profiles/w', 'store/w/notes'],
    { dirs: ['.docker'], secrets: ['profiles/*/token.json'] },
    { include: ['.aws'] },
  )
})

test('a listed secret stays out however the source is reached, also if it is declared or a database', async () => {
  link('src/data', dir('disk'))
  const home = await open({ dirs: ['data'], secrets: ['sub/declared'] })
  for (const name of ['sub/declared', 'sub/token', 'data/token']) await home.writeFile(name, 'x', { secret: true })
  for (const source of [`${link('alias', 'src')}/sub`, link('inner', 'src/sub'), home.path('data')]) {
    expect(filesIn(await exportArchive(source, { output: at('out.tgz') }))).toEqual([])
  }
  dir('src/z')
  const exclude = (name) => void (name === 'sub' && home.writeFileSync('z/vault.db', 'x'.repeat(512), { secret: true }))
  expect(reasons(await pack({ exclude }))['z/vault.db']).toBe('secret')
})

test('a copy that fails does not make its name a secret', async () => {
  const home = await open()
  file('src/notes/a')
  await failure(() => home.copyIn(at('missing'), 'notes', { secret: true }))
  expect(filesIn(await pack())).toEqual(['notes/a'])
})
