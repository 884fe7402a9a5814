// Deliberate shares, and owners that are not what they seem, with real accounts.

import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import {
  ALICE,
  BOB,
  cliPath,
  exec,
  must,
  nodePath,
  ROOT,
  readableBy,
  runAs,
  stage,
  TEAM,
  tryAs,
} from '../rigs/child.ts'
import { at, dir, file, link, modeOf, ownerOf, textOf } from '../rigs/files.ts'
import { opener, openerAs } from '../rigs/home.ts'
import { bindfs, mounts, READ_ONLY } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('root')
const DECLARED = { app: 'acme', dirs: ['logs'], files: ['config.json'], secrets: ['auth.json', 'credentials'] }
const [open, inHome] = [opener(DECLARED), openerAs(DECLARED)]
const MANAGED = { ACME_MANAGED: '1' }
const WEB = { ACME_HOME_MODE: '0701' }
const [SERVICE, MEMBER] = [ALICE, BOB].map((account) => ({ ...account, groups: [TEAM], umask: 0o007, env: MANAGED }))
const OUTSIDER = { uid: 33 }

const refresh = (home) => home.writeFile('auth.json', 'new')
const findingsOf = (home) => home.findings
const modes = (...names) => Object.fromEntries(names.map((name) => [name, modeOf(at('h', name))]))
const everything = () => fs.readdirSync(at('h'), { recursive: true }).map((name) => at('h', name))

test("a member's refresh of a shared token leaves it to the service, and a new one is owner-only", async () => {
  dir('h', 0o2770, 1000, TEAM)
  for (const [old, kept] of [
    [0o660, 0o660],
    [0o664, 0o660],
    [0o640, 0o640],
  ]) {
    file('h/auth.json', old, { uid: 1000, gid: TEAM })
    expect(await inHome(MEMBER, refresh)).toMatchObject({ value: { mode: kept } })
    expect(await inHome(SERVICE, (home) => home.readFile('auth.json', 'utf8'))).toEqual({ value: 'new' })
  }
  const source = file('incoming', 0o644)
  await inHome(MEMBER, (home, _, source) => home.copyIn(source, 'auth.json', { overwrite: true }), {}, source)
  expect(at('h/auth.json')).toHaveMode(0o640)
  fs.rmSync(at('h/auth.json'))
  expect(await inHome(SERVICE, refresh)).toMatchObject({ value: { mode: 0o600 } })
})

test("the manual's commands open a private home to a group, and to nobody else", async () => {
  dir('h', 0o700, 1000)
  await inHome(ALICE, (home) => Promise.all(['auth.json', 'logs/a'].map((name) => home.writeFile(name, 'old'))))
  const [, commands] = /```sh\n(.*?)```/s.exec(textOf('docs/deployment.md'))
  await must(['sh', '-ec', commands.replaceAll('/var/lib/acme', at('h')).replace('team', TEAM)])
  expect(await inHome(SERVICE, findingsOf)).toEqual({ value: [] })
  const use = (home) => Promise.all(['auth.json', 'logs/a', 'logs/b'].map((name) => home.writeFile(name, 'new')))
  expect(await inHome(MEMBER, use)).toMatchObject({ value: Array(3).fill({ mode: 0o660 }) })
  expect(await readableBy(OUTSIDER, ...everything())).toEqual([])
})

test("a member cannot take the service's token, and the service can take one back", async () => {
  dir('h', 0o2770, 1000, TEAM)
  const token = file('h/auth.json', 0o600, { uid: 1000, gid: TEAM })
  expect(await inHome(MEMBER, refresh)).toMatchObject({ code: 'ERR_FOREIGN_OWNER' })
  // The group that could read this one is not the member's, so it can't be kept.
  file('h/auth.json', 0o640, ALICE)
  expect(await inHome(MEMBER, refresh)).toMatchObject({ code: 'ERR_FOREIGN_OWNER' })
  expect(textOf(token)).toBe('old')
  dir('h/credentials', 0o2770, 1001, TEAM)
  for (const name of ['auth.json', 'credentials/key']) {
    file(`h/${name}`, 0o640, BOB)
    const taken = await inHome(SERVICE, (home, _, name) => home.writeFile(name, 'new'), {}, name)
    expect([taken.value?.mode, ownerOf(at('h', name))]).toEqual([0o600, `1000:${TEAM}`])
  }
})

test('startup reports a secret that this account cannot read, and the remedy cures it', async () => {
  dir('h', 0o2770, 1000, TEAM)
  for (const [mode, owner] of [
    [0o600, BOB],
    [0o200, ALICE],
  ]) {
    file('h/auth.json', mode, owner)
    const { value } = await inHome(SERVICE, findingsOf)
    expect(value).toMatchObject([{ path: at('h/auth.json'), code: 'unreadable' }])
    await must(['sh', '-c', value[0].remedy], { ...owner, groups: [TEAM] })
    expect(await inHome(SERVICE, findingsOf)).toEqual({ value: [] })
  }
})

test('the remedy for a secret directory reaches what is in it, and an account outside the group is told so', async () => {
  dir('h', 0o2770, 1000, TEAM)
  await inHome(MEMBER, (home) => home.writeFile('credentials/wa/key', 'new'))
  await must(['sh', '-c', (await inHome(SERVICE, findingsOf)).value[0].remedy], MEMBER)
  expect(await inHome(SERVICE, (home) => home.readFile('credentials/wa/key', 'utf8'))).toEqual({ value: 'new' })
  const { value } = await inHome({ ...SERVICE, groups: [] }, findingsOf, { dirs: [] })
  expect(value).toMatchObject([{ message: expect.stringMatching(`Add this account to group ${TEAM}`) }])
})

needs()('startup reports a share that is closed, and an open file on the way to one', async () => {
  const [stray, share] = [file('h/www/notes'), dir('h/www/public', 0o700)]
  const { findings } = await open({ env: WEB, dirs: ['www'], shared: ['www/public'] })
  expect(findings).toMatchObject([
    { path: share, remedy: `chmod o+x ${share}` },
    { path: stray, exposure: 'by-name' },
  ])
})

test('neither an export nor a secret that anyone could have planted passes on group bits', async () => {
  dir('h', 0o2770, 1000, TEAM)
  const output = file('h/backup.tgz', 0o660, { uid: 1000, gid: TEAM })
  await inHome(SERVICE, (home, _, output) => home.exportArchive({ output }), {}, output)
  expect(output).toHaveMode(0o600)
  dir('h', 0o777, 1000)
  const planted = file('h/auth.json', 0o666, OUTSIDER)
  await refresh(await open({ managed: true }))
  expect([modeOf(planted), ownerOf(planted)]).toEqual([0o600, '1000:1000'])
})

test('a home mode opens only the way to a share', async () => {
  dir('h', 0o701, 1000)
  dir('h/logs', 0o701, 1000)
  const { value } = await inHome(
    { ...ALICE, env: WEB },
    async (home, { require, pfs }) => {
      await home.createDir('workspace')
      require('node:child_process').execSync('echo x > workspace/notes.md', { cwd: home.dir })
      await home.writeFile('www/drafts/a/b', 'x')
      await home.writeFile('credentials/wa/creds.json', 'x')
      await home.browserProfile()
      await home.mediaCache('images')
      await home.copyIn(home.path('workspace'), 'copied/deep')
      await pfs.writeSharedFile(home.path('www/site/public/index.html'), 'x')
      return [home.policy.dirMode, home.policy.homeMode, (await home.audit()).ok, ...home.findings]
    },
    { dirs: ['logs', 'www/site/public'], shared: ['www/site/public'] },
  )
  expect(value).toEqual([0o700, 0o701, true])
  expect(await readableBy(OUTSIDER, ...everything())).toEqual([
    at('h/www/site/public'),
    at('h/www/site/public/index.html'),
  ])
  const passable = everything().filter((path) => modeOf(path) === 0o701)
  expect(passable.sort()).toEqual([at('h/www'), at('h/www/site')])
})

needs()("beside a share, a directory keeps the home mode's bits for the group", async () => {
  dir('h/logs', 0o751)
  const home = await open({ homeMode: '0751', shared: ['public'] })
  await home.createDir('fresh')
  expect(modes('', 'logs', 'fresh')).toEqual({ '': 0o751, logs: 0o750, fresh: 0o750 })
})

needs()('under a home mode, what lies in a secret and a database in a container are closed', async () => {
  const home = await open({ homeMode: '0701', container: true })
  await home.sqlite('chat.db')
  await home.writeFile('credentials/wa/creds.json', 'x')
  expect(modes('chat.db', 'credentials/wa', 'logs')).toEqual({ 'chat.db': 0o600, 'credentials/wa': 0o700, logs: 0o701 })
  expect(home).toBePrivateTree()
})

test('following the advice about a share that is cut off lets the web server in', async () => {
  const page = file('h/www/public/index.html')
  const names = { dirs: ['www'], shared: ['www/public'] }
  for (const env of [{}, WEB]) {
    const [{ message }] = (await open({ ...names, env })).findings
    await must(['sh', '-c', /run (.*)\.$/.exec(message)[1]])
    expect((await open({ ...names, env: WEB })).findings).toEqual([])
    expect(await readableBy(OUTSIDER, page)).toEqual([page])
    dir('h/www', 0o700)
  }
})

/** Shows the work directory as /mnt, since root's scratch directory in /tmp would pass for planted. */
function inSandbox(...more) {
  const binds = ['--ro-bind', '/', '/', '--dev', '/dev', '--bind', at(), '/mnt', '--chdir', stage()]
  const account = ['setpriv', '--reuid=1000', '--regid=1000', '--clear-groups']
  return { prefix: [...account, 'bwrap', '--unshare-user', ...binds, ...more] }
}

needs('root', 'bwrap')("in a user namespace, root's secret is read and root's link leads to the home", async () => {
  dir('real', 0o700, 1000)
  link('h', 'real')
  link('real/auth.json', '../run/token', 1000)
  file('run/token', 0o444)
  for (const sandbox of [inSandbox(), inSandbox('--uid', '0')]) {
    const use = async (home) => [await home.readFile('auth.json', 'utf8'), (await home.writeFile('logs/a', 'x')).mode]
    expect(await inHome(sandbox, use, { dir: '/mnt/h' })).toEqual({ value: ['old', 0o600] })
  }
})

needs('root', 'bwrap')(
  'an unmapped owner is not trusted where others can write, and its file is never written',
  async () => {
    for (const name of ['team', 'public']) {
      file(`${name}/token`, 0o644, BOB)
      link(`${name}/link`, '../run/token', 1001)
    }
    dir('team', 0o775, 0, TEAM)
    dir('public', 0o777)
    const token = file('run/token', 0o666)
    const codes = await runAs(inSandbox(), async ({ pfs, attempt }) => {
      const read = (path) => () => pfs.readPrivateFile(path, { followSymlinks: true })
      const append = (options) => () =>
        pfs.appendPrivateFile('/mnt/run/token', 'x', { policy: pfs.resolvePolicy(options) })
      const paths = ['team/token', 'public/token', 'team/link', 'public/link'].map((name) => `/mnt/${name}`)
      const calls = [...paths.map(read), ...[{}, { managed: true }, { container: true }].map(append)]
      return (await Promise.all(calls.map(attempt))).map(({ code }) => code)
    })
    const [OWNER, LINK] = ['ERR_FOREIGN_OWNER', 'ERR_SYMLINK']
    expect([...codes, textOf(token)]).toEqual([OWNER, OWNER, LINK, LINK, OWNER, OWNER, OWNER, 'old'])
  },
)

needs('bindfs')('on a server that maps owners, the advice names the variable that makes a home work', async () => {
  // Such a server also lets every client in as that one account, which bindfs can't do, so the client here is root.
  const server = await bindfs(dir('disk', 0o777), dir('efs'), '--create-for-user=1024', '--chown-deny')
  const { message } = await inHome(server, refresh, { dir: at('efs/h') })
  expect(message).toMatch('ACME_UID=1024')
  expect(await inHome({ ...server, env: { ACME_UID: '1024' } }, refresh, { dir: at('efs/h') })).toMatchObject({
    value: { mode: 0o600 },
  })
})

needs('mounts')('a secret that the platform delivers on a read-only mount is no finding', async () => {
  dir('h', 0o700, 1000)
  link('h/auth.json', file('run/token', 0o440, { uid: 0, gid: 1000 }))
  const use = async (home) => [
    await home.readFile('auth.json', 'utf8'),
    ...[...home.findings, ...(await home.reconcile({ strict: true })).findings].map(({ code }) => code),
  ]
  const space = await mounts(READ_ONLY, at('run'))
  for (const account of [ALICE, ROOT]) expect(await inHome({ ...account, ...space }, use)).toEqual({ value: ['old'] })
  expect(await inHome(ALICE, use)).toEqual({ value: ['old', 'open-mode', 'open-mode'] })
  fs.chmodSync(at('run/token'), 0o444)
  expect(await inHome({ ...ALICE, ...space }, use)).toEqual({ value: ['old', 'open-mode', 'open-mode'] })
  file('run/token', 0o400, { uid: 0 })
  expect((await inHome({ ...ALICE, ...space }, findingsOf)).value).toMatchObject([{ code: 'unreadable' }])
  expect(await inHome({ ...ROOT, ...space }, findingsOf)).toEqual({ value: [] })
})

test("root works for a dynamic user through root's link into a closed directory", async () => {
  dir('lib/private', 0o700)
  dir('lib/private/acme', 0o755, 61234)
  file('lib/private/acme/real.json', 0o644, { uid: 61234 })
  link('lib/private/acme/config.json', 'real.json', 61234)
  const home = await open({ dir: link('lib/acme', 'private/acme') })
  await refresh(home)
  await home.writeFile('config.json', 'new')
  await home.importArchive((await home.exportArchive()).path, { overwrite: true })
  expect([home.findings, ownerOf(home.path('auth.json')), modeOf(home.dir)]).toEqual([[], '61234:61234', 0o700])
  expect((await exec([nodePath(), cliPath(), 'audit', home.dir, '--app', 'acme', '--fix'])).status).toBe(0)
})

test("root's link counts for nothing where the account could have moved it", async () => {
  dir('h', 0o700, 1000)
  const target = file('closed/shadow', 0o600)
  link('h/auth.json', target)
  expect(await inHome(ROOT, refresh)).toMatchObject({ code: 'ERR_SYMLINK' })
  expect(textOf(target)).toBe('old')
})

test('a socket in a secret directory is closed to others, and one in a group home is open to the group', async () => {
  const connects = (account, path) =>
    tryAs(
      account,
      ({ require }, path) =>
        new Promise((resolve, reject) => {
          const socket = require('node:net')
            .connect(path, () => resolve(socket.destroy() && 'connected'))
            .on('error', reject)
        }),
      path,
    )
  const { createServer } = await import('node:net')
  dir('h', 0o2770, 0, TEAM)
  const home = await open({ managed: true })
  process.umask(0o007)
  const paths = [`${(await home.createDir('run', { secret: true })).path}/s`, home.path('s')]
  const servers = paths.map((path) => createServer((socket) => socket.end()).listen(path))
  const results = []
  for (const path of paths) for (const account of [MEMBER, OUTSIDER]) results.push(await connects(account, path))
  for (const server of servers) server.close()
  expect(results.map(({ value, code }) => value ?? code)).toEqual(['EACCES', 'EACCES', 'connected', 'EACCES'])
})

const ACTIONS = {
  start: () => {},
  write: (home) => home.writeFile('config.json', 'new'),
  append: (home) => home.appendFile('logs/app.log', 'x'),
  create: (home) => home.writeFile(`notes-${process.getuid()}/${process.pid}`, 'x'),
  refresh: (home) => home.updateJson('auth.json', () => ({ token: process.pid })),
  repair: (home) => home.reconcile(),
}

const stepsOf = (actors, seed) =>
  fc.sample(
    fc.record({
      actor: fc.constantFrom(...actors),
      action: fc.constantFrom(...Object.keys(ACTIONS)),
      withVariables: fc.boolean(),
      umask: fc.constantFrom(0, 0o007, 0o022, 0o077),
    }),
    { seed, numRuns: 24 },
  )

const useAll = async (home) => {
  await home.writeFile('config.json', await home.readFile('config.json'))
  await home.appendFile('logs/app.log', 'x')
  await home.updateJson('auth.json', (old) => ({ ...old, used: Math.random() }))
  return home.findings
}

/** `check` says whether the share works, and returns the paths that an outsider is meant to read. */
async function takeTurns(steps, variables, names, check) {
  for (const [i, { actor, action, withVariables, umask }] of steps.entries()) {
    const env = withVariables ? variables : {}
    const story = JSON.stringify(steps.slice(0, i + 1))
    if (actor === 'command') {
      const app = action === 'start' ? [] : ['--app', 'acme']
      expect((await exec([nodePath(), cliPath(), 'audit', at('h'), '--fix', ...app], { env })).stderr, story).toBe('')
    } else {
      const account = { ...{ service: SERVICE, member: MEMBER, root: ROOT }[actor], env, umask }
      expect((await inHome(account, ACTIONS[action], names)).message, story).toBeUndefined()
    }
    // The service has no variables either, so it mends nothing that the step has broken.
    expect(await inHome({ ...SERVICE, env: {} }, useAll, names), story).toEqual({ value: [] })
    const meant = await check(story)
    expect(await readableBy(OUTSIDER, at('h'), ...everything()), story).toEqual(meant)
  }
}

async function firstStart(env, names) {
  const create = async (home) => {
    await home.writeFile('config.json', '{}')
    await home.appendFile('logs/app.log', 'x')
    await home.writeJson('auth.json', {})
  }
  expect(await inHome({ ...SERVICE, env }, create, names)).toEqual({})
}

for (const seed of [1, 2]) {
  test(`a service, a member, root and the command take turns in a group's home, seed ${seed}`, async () => {
    dir('h', 0o2770, 1000, TEAM)
    await firstStart(MANAGED, {})
    fs.chmodSync(at('h/auth.json'), 0o660)
    const shared = ['config.json', 'logs', 'logs/app.log', 'auth.json'].map((name) => at('h', name))
    await takeTurns(stepsOf(['service', 'member', 'root', 'command'], seed), MANAGED, {}, async (story) => {
      expect(await readableBy(MEMBER, ...shared), story).toEqual(shared)
      return []
    })
  })

  test(`a service, root and the command take turns behind a web server, seed ${seed}`, async () => {
    const names = { shared: ['www/public'], dirs: ['logs', 'www'] }
    for (const name of ['h', 'h/www', 'h/www/public']) dir(name, 0o755, 1000)
    const page = file('h/www/public/index.html', 0o644, ALICE)
    await firstStart(WEB, names)
    await takeTurns(stepsOf(['service', 'root', 'command'], seed), WEB, names, () => [at('h/www/public'), page])
  })
}
