// Odd deployments, on the real thing.

import fs from 'node:fs'
import path from 'node:path'
import { expect } from 'vitest'
import { ALICE, BOB, exec, must, program, readableBy, runAs, TEAM, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, link, listing, modeOf, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { opener, openerAs } from '../rigs/home.ts'
import { bindfs, mounts, READ_ONLY } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('root')
const DECLARED = { app: 'acme', dirs: ['logs'], files: ['config.json'], secrets: ['auth.json'] }
const open = opener(DECLARED)

const inHome = openerAs(DECLARED)

const saveToken = async (home) => {
  await home.writeFile('auth.json', 'token')
  await home.writeFile('logs/last', 'x')
  return [await home.readFile('auth.json', { encoding: 'utf8' }), ...home.findings.map(({ code }) => code)]
}

test('a Kubernetes volume is one finding, and what is made in it is private', async () => {
  dir('h', 0o2775, 0, 1000)
  expect(await inHome(ALICE, saveToken)).toEqual({ value: ['token', 'open-mode'] })
  expect(await readableBy({ uid: 1001, gid: 1000 }, at('h'), at('h/auth.json'), at('h/logs'))).toEqual([at('h')])
})

needs('mounts', 'strace')(
  'a read-only home starts and reads with no chmod, and exports with a clean error',
  async () => {
    file('h/config.json', 0o600, ALICE)
    const space = await mounts(READ_ONLY, dir('h', 0o700, 1000))
    const traced = { ...ALICE, prefix: [...space.prefix, 'strace', '-f', '-o', at('trace'), '-e', 'trace=/chmod'] }
    const { value } = await inHome(traced, async (home, { attempt }) => [
      await home.readFile('config.json', { encoding: 'utf8' }),
      home.findings.map(({ message }) => message.split(':')[0]),
      (await attempt(() => home.exportArchive())).code,
      (await attempt(() => home.writeFile('config.json', 'x'))).code,
    ])
    expect(value).toEqual(['old', ['EROFS'], 'EROFS', 'EROFS'])
    expect(textOf(at('trace'))).not.toMatch('chmod')
  },
)

needs('bindfs')('where chmod is ignored no secret is written, until SKIP_CHMOD is set', async () => {
  dir('disk', 0o777)
  dir('disk/h', 0o777, 1000)
  const space = { ...ALICE, ...(await bindfs(at('disk'), dir('c'), '--chmod-ignore', '--perms=a+rwX')) }
  const refusal = { code: 'ERR_CANNOT_PROTECT', message: expect.stringMatching('ACME_SKIP_CHMOD=1') }
  expect(await inHome(space, saveToken, { dir: at('c/h') })).toMatchObject(refusal)
  expect(await inHome(space, saveToken, { dir: at('c/new') })).toMatchObject(refusal)
  expect(Object.keys(listing(at('disk')))).toEqual(['', 'h'])
  expect(await inHome(space, saveToken, { dir: at('c/h'), container: true })).toMatchObject(refusal)
  expect(await inHome({ ...space, env: { ACME_SKIP_CHMOD: '1' } }, saveToken, { dir: at('c/h') })).toEqual({
    value: ['token', 'open-mode'],
  })
})

needs('bindfs', 'strace')('where chmod and link fail and modes are private, everything works', async () => {
  const space = await bindfs(dir('disk', 0o700, 1000), dir('smb'), '--chmod-deny', '--perms=u+rwx:go-rwx')
  const prefix = [...space.prefix, 'strace', '-f', '-o', '/dev/null', '-e', 'inject=/chmod|^link:error=EOPNOTSUPP']
  const { value } = await inHome(
    { ...ALICE, prefix },
    async (home, { attempt }) => {
      await home.writeFile('auth.json', 'first', { overwrite: false })
      await home.writeFile('auth.json', 'second')
      await home.sqlite('cache/chat.db')
      await (await home.mediaCache('images')).write('x')
      const { entries } = await home.exportArchive()
      return [
        entries,
        (await home.reconcile({ strict: true })).ok,
        (await attempt(() => home.writeFile('auth.json', 'x', { overwrite: false }))).code,
      ]
    },
    { dir: at('smb/h') },
  )
  expect([...value, textOf(at('disk/h/auth.json'))]).toEqual([2, true, 'EEXIST', 'second'])
})

test("a dotfile manager's links stay, and an export holds their targets", async () => {
  dir('dotfiles/acme', 0o755, 1000)
  dir('store', 0o755, 1000)
  const links = [
    link('h', 'dotfiles/acme', 1000),
    link('dotfiles/acme/config.json', '../hop', 1000),
    link('dotfiles/hop', file('store/config', 0o644, ALICE), 1000),
  ]
  const { value } = await inHome(ALICE, async (home) => {
    await home.writeFile('config.json', 'new')
    return (await home.exportArchive()).path
  })
  expect(links.every((each) => fs.lstatSync(each).isSymbolicLink())).toBe(true)
  expect([textOf(at('store/config')), await must(['tar', '-xOf', value, 'acme/config.json'])]).toEqual(['new', 'new'])
})

needs('mounts')("a link to root's file on a read-only mount is a finding, and reads", async () => {
  dir('h', 0o700, 1000)
  link('h/config.json', file('store/config', 0o444), 1000)
  const space = { ...ALICE, ...(await mounts(READ_ONLY, at('store'))) }
  const read = async (home) => [
    await home.readFile('config.json', { encoding: 'utf8' }),
    ...home.findings.map(({ code }) => code),
  ]
  for (const managed of [false, true])
    expect(await inHome(space, read, { managed })).toEqual({ value: ['old', 'open-mode'] })
})

needs('mounts')('a single-file mount is rewritten in place, or the error names the staged copy', async () => {
  dir('h', 0o700, 1000)
  const script = 'mount -t tmpfs -o size=64k none "$1"; install -o 1000 -m 644 "$2" "$1/f"; mount --bind "$1/f" "$2"'
  const space = { ...ALICE, ...(await mounts(script, dir('small'), file('h/config.json'))) }
  expect((await inHome(space, (home) => home.writeFile('config.json', 'n'))).value).toMatchObject({ mode: 0o600 })
  expect([textOf(space.view(at('small/f'))), namesIn(at('h'))]).toEqual(['n', ['config.json', 'logs']])
  const { code, message } = await inHome(space, (home) => home.writeFile('config.json', 'x'.repeat(100_000)))
  expect([code, textOf(message.split(' ').at(-1)).length]).toEqual(['ENOSPC', 100_000])
})

needs('mounts')('on a full disk the old contents stand', async () => {
  const space = await mounts('mount -t tmpfs -o size=64k,uid=1000,mode=700 none "$1"', dir('small'))
  const results = await runAs(
    { ...ALICE, ...space },
    async ({ pfs, fs, attempt }, dir) => {
      const results = []
      for (const write of [pfs.writePrivateFile, pfs.writePrivateFileSync, pfs.writeSharedFile]) {
        await write(`${dir}/f`, 'old')
        const { code, path } = await attempt(() => write(`${dir}/f`, Buffer.alloc(1 << 20)))
        results.push([code, path, fs.readFileSync(`${dir}/f`, 'utf8'), ...fs.readdirSync(dir)])
      }
      return results
    },
    at('small'),
  )
  expect(results).toEqual(Array(3).fill(['ENOSPC', at('small/f'), 'old', 'f']))
})

test("what root makes in a user's home is the user's", async () => {
  dir('h', 0o755, 1000)
  file('h/config.json', 0o644, ALICE)
  const home = await open()
  await home.writeFile('config.json', 'new')
  await saveToken(home)
  await home.browserProfile()
  await (await home.mediaCache('images')).produce((output) => fs.writeFileSync(output, 'x'))
  await home.sqlite('chat.db')
  await home.exportArchive({ backupSqlite() {} })
  expect(new Set(Object.values(listing(at('h'))))).toEqual(new Set(['40700 1000:1000', '100600 1000:1000']))
})

const member = (account) => ({ ...account, groups: [TEAM], umask: 0o007, env: { ACME_MANAGED: '1' } })

test("two accounts use each other's files in a managed home", async () => {
  dir('h', 0o2770, 1000, TEAM)
  const work = async (home, { require }) => {
    const log = await (await home.browserProfile()).openLog()
    await log.write('x').then(() => log.close())
    await home.writeFile('logs/last', 'x')
    const db = new (require('libsql'))(await home.sqlite('chat.db'))
    db.exec('PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS t (x); INSERT INTO t VALUES (1)')
    return [
      db.prepare('SELECT count(*) AS n FROM t').get().n,
      ...home.findings,
      (await home.audit({ strict: true })).total,
    ]
  }
  for (const [i, account] of [ALICE, BOB, ALICE].entries())
    expect(await inHome(member(account), work)).toEqual({ value: [i + 1, 0] })
  expect(['', 'logs', 'chrome-debug', 'logs/last', 'chat.db'].map((name) => modeOf(at('h', name)))).toEqual([
    0o2770, 0o2770, 0o2770, 0o660, 0o660,
  ])
})

test('an export directory that another account planted is not used', async () => {
  const planted = `${process.env.TMPDIR}/acme-profile-exports-1000`
  fs.chmodSync(process.env.TMPDIR, 0o1777)
  for (const plant of [() => fs.mkdirSync(planted), () => fs.symlinkSync(dir('bobs', 0o777, 1001), planted)]) {
    plant()
    fs.lchownSync(planted, 1001, 1001)
    fs.chmodSync(planted, 0o777)
    const result = await tryAs(ALICE, ({ pfs }) =>
      pfs.prepareExportPath({ app: 'acme', name: 'work', policy: pfs.resolvePolicy({ container: true }) }),
    )
    expect([result.code, namesIn(planted)]).toEqual(['ERR_UNSAFE_ANCESTOR', []])
    fs.rmSync(planted, { recursive: true })
  }
})

needs('root', 'strace')('a writer killed before the rename leaves a private file, which turns stale', async () => {
  const home = await open()
  const target = file('h/notes', 0o600)
  const write = program(({ pfs }, path) => pfs.writePrivateFile(path, 'new'), [target])
  await exec(['strace', '-f', '-o', '/dev/null', '-e', 'inject=/^rename:signal=KILL', ...write])
  const leftover = at('h', namesIn(at('h'))[0])
  expect([textOf(target), textOf(leftover), modeOf(leftover)]).toEqual(['old', 'new', 0o600])
  expect((await home.exportArchive()).skipped).toContainEqual({ path: path.basename(leftover), reason: 'staged' })
  expect((await home.audit()).findings).toEqual([])
  fs.utimesSync(leftover, new Date(), new Date(Date.now() - 25 * 3_600_000))
  expect((await home.audit()).findings).toMatchObject([{ path: leftover, code: 'stale-temp' }])
})

needs('root', 'setfacl')('a default ACL gives another account nothing', async () => {
  await must(['setfacl', '-m', 'u:1001:rwx,d:u:1001:rwx', dir('h', 0o700, 1000)])
  const { value } = await inHome(ALICE, async (home, { pfs, fs, require }) => {
    const { bootstrap, envFile, cwdFile } = pfs.shellSnapshotScripts(home.path('snapshot'))
    require('node:child_process').execSync(bootstrap)
    fs.writeFileSync(home.path('bare'), 'x')
    return [home.path('bare'), (await home.writeFile('auth.json', 'x')).path, home.path('logs'), envFile, cwdFile]
  })
  // Open the directories, so that each file has to hold on its own.
  await must(['setfacl', '-m', 'm::rwx', at('h'), path.dirname(value[3])])
  expect(await readableBy(BOB, ...value)).toEqual([at('h/bare')])
})

test('a web server reaches public/ and nothing else, after a restart and a repair', async () => {
  for (const name of ['h', 'h/public', 'h/chrome-debug']) dir(name, 0o755, 1000)
  dir('h/sessions', 0o700, 1000)
  const files = ['public/index.html', 'chrome-debug/launch-stderr.log', 'sessions/1.json'].map((name) =>
    file(`h/${name}`, 0o644, ALICE),
  )
  for (const use of [(home) => home.browserProfile(), (home) => home.reconcile(), () => {}]) {
    expect(
      (await inHome({ ...ALICE, env: { ACME_HOME_MODE: '0701' } }, use, { dirs: ['sessions'], shared: ['public'] }))
        .code,
    ).toBeUndefined()
    expect(await readableBy({ uid: 33 }, ...files)).toEqual([files[0]])
  }
})

test('a path through a system link works', async () => {
  dir('private/var/acme', 0o755, 1000)
  expect(await inHome(ALICE, saveToken, { dir: `${link('var', 'private/var')}/acme/h` })).toEqual({ value: ['token'] })
})

test('after root ran on its volume, the service still has its home', async () => {
  dir('h', 0o2775, 0, 1000)
  for (const _ of ['root first', 'service first']) {
    await (await open()).reconcile()
    expect([modeOf(at('h')), ownerOf(at('h'))]).toEqual([0o2775, '0:1000'])
    expect(await inHome(ALICE, saveToken)).toEqual({ value: ['token', 'open-mode'] })
  }
  expect(await failure(async () => saveToken(await open()))).toMatchObject({
    message: expect.stringMatching('ACME_UID=1000'),
  })
})

test("a token that root writes in a managed home is the service's", async () => {
  const read = (home) => home.readFile('auth.json', { encoding: 'utf8' })
  for (const owner of [1000, 0]) {
    dir('h', 0o2770, owner, TEAM)
    await (await open({ managed: true, dirs: [] })).writeFile('auth.json', `by root ${owner}`)
    expect(await inHome(member(ALICE), read)).toEqual({ value: `by root ${owner}` })
  }
})

test('root refuses a home that another account made first in a temp directory', async () => {
  dir('tmp', 0o1777)
  dir('tmp/acme', 0o777, 1001)
  link('tmp/linked', dir('bobs', 0o700, 1001), 1001)
  for (const name of ['tmp/acme', 'tmp/acme/deeper', 'tmp/linked']) {
    for (const managed of [false, true])
      expect(await failure(() => open({ dir: at(name), managed }))).toMatchObject({ code: 'ERR_UNSAFE_ANCESTOR' })
  }
  expect([namesIn(at('tmp/acme')), namesIn(at('bobs'))]).toEqual([[], []])
})

test('an account with no passwd entry and no HOME starts up where it is told to', async () => {
  const nobody = { uid: 54321, env: { HOME: undefined } }
  dir('h', 0o755, 54321)
  expect(await inHome(nobody, saveToken)).toEqual({ value: ['token'] })
  expect((await inHome(nobody, saveToken, { dir: undefined })).message).toMatch('Set ACME_HOME')
})

test("root leaves what it put on a volume for the service, and proposes nothing that would take the service's files", async () => {
  dir('h', 0o2775, 0, 1000)
  dir('h/logs', 0o2770, 0, 1000)
  file('h/config.json', 0o660, { uid: 0, gid: 1000 })
  file('h/own', 0o600, ALICE)
  const before = listing(at('h'))
  const { findings } = await (await open()).reconcile()
  expect([listing(at('h')), findings.map(({ remedy }) => remedy)]).toEqual([before, Array(4).fill(undefined)])
  expect(findings.find(({ code }) => code === 'foreign-owner').message).toMatch('ACME_UID=1000')
})

test("a member's token stays that member's when root refreshes it", async () => {
  dir('h', 0o2770, 1000, TEAM)
  file('h/auth.json', 0o600, BOB)
  await (await open({ managed: true })).writeFile('auth.json', 'new')
  expect(ownerOf(at('h/auth.json'))).toBe('1001:1001')
})

test('each member of a managed home can export, prune and keep a key, whatever the other left', async () => {
  dir('h', 0o2770, 1000, TEAM)
  dir('h/keys', 0o2770, 1001, TEAM)
  const work = async (home, { fs }) => {
    const { path } = await home.exportArchive()
    const cache = await home.mediaCache('c')
    await cache.write('x')
    const { removed } = await cache.prune({ maxBytes: 0 })
    const leftover = `${cache.dir}/.private-fs-${process.getuid()}.tmp`
    fs.mkdirSync(`${leftover}/x`, { recursive: true, mode: 0o700 })
    fs.utimesSync(leftover, 0, 0)
    return [fs.statSync(path).uid, removed, (await home.writeFile(`keys/${process.getuid()}`, 'k')).mode]
  }
  for (const account of [ALICE, BOB]) {
    const own = member(account)
    own.env.HOME = dir(`home${account.uid}`, 0o700, account.uid)
    expect(await inHome(own, work, { secrets: ['keys'] })).toEqual({ value: [account.uid, 1, 0o600] })
  }
})

test("a home or a name that root left closed or open says to chown it, and lost+found doesn't stop an export", async () => {
  const chown = expect.stringMatching('chown 1000')
  dir('h', 0o700)
  expect(await inHome(ALICE, () => {})).toMatchObject({ code: 'ERR_FOREIGN_OWNER', message: chown })
  dir('h', 0o755)
  expect((await inHome(ALICE, (home) => home.findings[0].message)).value).toEqual(chown)
  dir('h', 0o700, 1000)
  dir('h/lost+found', 0o700)
  file('h/auth.json', 0o600)
  const { value } = await inHome(ALICE, async (home) => [
    home.findings[0].message,
    (await home.exportArchive()).entries,
  ])
  expect(value).toEqual([chown, 2])
})

needs('bindfs')('a refused chown is a finding, and a repair says why it left an entry', async () => {
  file('disk/h/f')
  const space = await bindfs(at('disk'), dir('m'), '--chown-deny', '--chmod-ignore')
  const { value } = await inHome(space, async (home) => (await home.reconcile()).findings[1].message, {
    dir: at('m/h'),
    dirs: [],
  })
  expect(value).toMatch('ignores chmod')
  expect((await inHome(space, (home) => home.findings[0].message, { dir: at('m/new'), owner: ALICE })).value).toMatch(
    "still root's",
  )
})

needs('bindfs')(
  'writeSharedFile works on a mount with one fixed owner, without chmod, and on a mounted file',
  async () => {
    dir('disk', 0o777)
    file('disk/f', 0o644, ALICE)
    const write = ({ pfs }, path) => pfs.writeSharedFile(path, path)
    for (const [name, ...options] of [
      ['deny', '--chmod-deny'],
      ['fixed', '--force-user=4321', '--perms=a+rwX', '--chmod-ignore'],
    ]) {
      await runAs({ ...ALICE, ...(await bindfs(at('disk'), dir(name), ...options)) }, write, at(name, 'f'))
      expect(textOf(at('disk/f'))).toBe(at(name, 'f'))
      if (name === 'deny') expect(at('disk/f')).toHaveMode(0o644)
    }
    await runAs(await mounts('mount --bind "$1" "$2"', file('source'), file('d/f')), write, at('d/f'))
    expect([textOf(at('source')), modeOf(at('source')), namesIn(at('d'))]).toEqual([at('d/f'), 0o644, ['f']])
  },
)

needs('mounts')('a conversion works on a 0777 volume in a container with a read-only temp directory', async () => {
  dir('h', 0o777)
  const space = { ...ALICE, ...(await mounts(READ_ONLY, process.env.TMPDIR)) }
  const convert = async (home, { fs }) => {
    const cache = await home.mediaCache('c')
    await cache.produce((output) => fs.writeFileSync(output, 'x'))
    return fs.readdirSync(cache.dir).length
  }
  expect(await inHome(space, convert, { container: true })).toEqual({ value: 1 })
})

test('a write past the file size limit keeps its code and the old contents', async () => {
  const codes = await runAs(
    { prefix: ['prlimit', '--fsize=4096'] },
    async ({ pfs, attempt }, path) => {
      process.on('SIGXFSZ', () => {})
      return [
        (await attempt(() => pfs.writePrivateFile(path, 'x'.repeat(9000)))).code,
        (await attempt(() => pfs.writeSharedFile(path, 'x'.repeat(9000)))).code,
      ]
    },
    file('d/f'),
  )
  expect([...codes, textOf(at('d/f')), ...namesIn(at('d'))]).toEqual(['EFBIG', 'EFBIG', 'old', 'f'])
})
