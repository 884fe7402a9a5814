import fs from 'node:fs'
import { expect } from 'vitest'
import * as pfs from '../src/index.ts'
import * as kit from '../src/testing/index.ts'
import { at, dir, failure, file, finishFile, listing, textOf } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'

const test = needs()

let locks = 0

/** What the library exports and what its functions return. The functions in each are found, not listed. */
async function surface() {
  const home = await pfs.openHome({ app: 'acme', dir: at('h') })
  const cache = await home.mediaCache('c')
  return {
    pfs,
    kit,
    matchers: kit.privateMatchers,
    home,
    cache,
    entry: await cache.write('x'),
    profile: await home.browserProfile(),
    lock: await home.lock(`held${locks++}`),
    tempDir: await home.tempDir(),
    snapshot: await home.shellSnapshot(),
    tempHome: kit.createTempHome({ app: 'acme' }),
  }
}

/** These take no object at all. Most are passed as callbacks, and so may be given anything. */
const WITHOUT_OPTIONS = /\.(PrivateFsError|isContainer|withUmask|withoutChmod|toHaveMode|remove|dispose|release)$/

/** The arguments of each function, with `o` where its options go. A Sync twin shares its function's. */
const argumentsOf = (o) => ({
  'pfs.appendPrivateFile': [at('open/f'), 'new', o],
  'pfs.createPrivateTempDir': [{ dir: at('new'), ...o }],
  'pfs.lockPrivateFile': [at(`new/f${locks}`), o],
  'pfs.updatePrivateFile': [at('open/f'), () => 'new', o],
  'pfs.copyPrivate': [at('empty'), at('copy'), o],
  'pfs.importArchive': [at('a.tgz'), at('new'), o],
  'pfs.auditTree': [at('open'), o],
  'pfs.createPrivateDir': [at('new'), o],
  'pfs.createShellSnapshot': [{ dir: at('new'), ...o }],
  'pfs.exportArchive': [at('h/cache'), { dir: at('new'), ...o }],
  'pfs.findArchives': [at('open'), o],
  'pfs.openBrowserProfile': [at('new'), o],
  'pfs.openHome': [{ app: 'acme', dir: at('new'), ...o }],
  'pfs.openMediaCache': [at('new'), o],
  'pfs.openPrivateFile': [at('open/f'), 'w', o],
  'pfs.prepareExportPath': [{ app: 'acme', name: 'n', dir: at('new'), ...o }],
  'pfs.prepareSqlite': [at('open/f'), o],
  'pfs.readPrivateFile': [at('open/f'), o],
  'pfs.reconcileDir': [at('open'), o],
  'pfs.reconcileFile': [at('open/f'), o],
  'pfs.reconcileTree': [at('open'), o],
  'pfs.resolvePolicy': [o],
  'pfs.shellSnapshotScripts': ['/x/y', o],
  'pfs.writePrivateFile': [at('open/f'), 'new', o],
  'pfs.writeSharedFile': [at('open/f'), 'new', o],
  'kit.assertPrivate': [at('h'), o],
  'kit.assertPrivateTree': [at('h'), o],
  'kit.createTempHome': [{ app: 'acme', ...o }],
  'matchers.toBePrivate': [at('h'), o],
  'matchers.toBePrivateTree': [at('h'), o],
  'home.appendFile': ['f', 'new', o],
  'home.lock': [`f${locks}`, o],
  'home.readJson': ['json', o],
  'home.tempDir': [o],
  'home.updateFile': ['f', () => 'new', o],
  'home.updateJson': ['json', () => ({}), o],
  'home.writeJson': ['json', {}, o],
  'home.copyIn': [at('empty'), 'copy', o],
  'home.importArchive': [at('a.tgz'), o],
  'home.audit': [o],
  'home.browserProfile': ['profile', o],
  'home.createDir': ['dir', o],
  'home.exportArchive': [{ exclude: ['db'], ...o }],
  'home.mediaCache': ['other', o],
  'home.openFile': ['f', 'w', o],
  'home.path': ['f', o?.dryRun ? o : ''],
  'home.readFile': ['f', o],
  'home.reconcile': [o],
  'home.shellSnapshot': [o],
  'home.sqlite': ['db', o],
  'home.writeFile': ['f', 'new', o],
  'cache.produce': [(path) => fs.writeFileSync(path, 'x'), o],
  'cache.prune': [{ maxBytes: 0, ...o }],
  'cache.reserve': [o],
  'cache.write': ['x', o],
  'profile.openLog': [o],
  'snapshot.wrap': ['true', o],
})

async function calls(options) {
  dir('open')
  file('open/f')
  const objects = await surface()
  await pfs.exportArchive(dir('empty'), { output: at('a.tgz') })
  file('h/f', 0o600)
  const found = Object.entries(objects).flatMap(([owner, object]) =>
    Object.entries(object).flatMap(([name, fn]) => (typeof fn === 'function' ? [[`${owner}.${name}`, fn]] : [])),
  )
  return found
    .filter(([name]) => !WITHOUT_OPTIONS.test(name))
    .map(([name, fn]) => {
      const args = argumentsOf(options)[name.replace(/Sync$/, '')]
      if (!args) throw new Error(`${name} is new. Add its arguments to this test.`)
      return [name, () => fn(...args)]
    })
}

test('every function and method refuses an option that it does not have, before anything happens', async () => {
  const all = await calls({ dryRun: true })
  const before = listing(at('..'))
  for (const [name, call] of all) {
    const message = expect.stringMatching(
      name === 'home.path' ? 'a string' : /no option dryRun\. (The options are|This call has none)/,
    )
    expect(await failure(call), name).toMatchObject({ code: 'ERR_INVALID_ARGUMENT', message })
  }
  expect({ tree: listing(at('..')), text: textOf(at('open/f')) }).toEqual({ tree: before, text: 'old' })
  expect(all.length).toBeGreaterThan(50)
})

test('an option whose value is undefined is ignored, known or not', async () => {
  const refused = []
  for (const [name, call] of await calls({ dryRun: undefined, policy: undefined, signal: undefined })) {
    await (async () => call())().then(
      (value) => /open(Private)?(File|Log)/.test(name) && finishFile(value),
      (error) => refused.push(`${name}: ${error.message}`),
    )
  }
  expect(refused).toEqual([])
})

test("one function's option is unknown to another, and the error lists the right ones", async () => {
  const home = await pfs.openHome({ app: 'acme' })
  for (const [call, known] of [
    [() => pfs.writeSharedFile(at('f'), 'x', { secret: true }), 'are encoding, fsync, signal.'],
    [() => pfs.writeSharedFile(at('f'), 'x', { overwrite: false }), 'are encoding, fsync, signal.'],
    [() => pfs.createShellSnapshot({ exclude: ['TOKEN'] }), 'are dir, cwd, omit, policy.'],
    [() => pfs.exportArchive(at(), { secrets: ['token'] }), 'exclude, include'],
    [() => home.createDir('d', { policy: home.policy }), 'are secret, followSymlinks.'],
    [() => pfs.resolvePolicy({ owner: { user: 1000 } }), 'are uid, gid.'],
    [() => pfs.writePrivateFile(at('f'), 'x', { flag: 'a' }), 'To append'],
    [() => pfs.createPrivateDir(at('d'), { recursive: true }), 'always created'],
    [() => pfs.reconcileTree(at(), { toString: 1 }), 'no option toString'],
  ]) {
    expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_ARGUMENT', message: expect.stringContaining(known) })
  }
})
