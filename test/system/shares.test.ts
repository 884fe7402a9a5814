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
