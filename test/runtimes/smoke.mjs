// Uses every public function, and checks modes and contents. It has no top-level await, so that it bundles as CommonJS.
// SMOKE_DIR is an empty directory. SMOKE_LACKS lists what the runtime forbids: fsync, programs.

import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import process from 'node:process'
import * as pfs from 'private-fs'

const root = process.env.SMOKE_DIR
const lacks = (what) => (process.env.SMOKE_LACKS ?? '').includes(what)
const isWindows = process.platform === 'win32'
const flush = { fsync: !lacks('fsync') }

const at = (...parts) => path.join(root, ...parts)
const textOf = (file) => fs.readFileSync(file, 'utf8')
const codeOf = async (call) =>
  Promise.resolve()
    .then(call)
    .then(
      () => 'no error',
      (error) => error.code,
    )

function hasMode(file, mode) {
  const actual = fs.statSync(file).mode & 0o777
  if (!isWindows) assert.equal(actual.toString(8), mode.toString(8), `${file} has mode ${actual.toString(8)}`)
}

function holds(file, text, mode = 0o600) {
  assert.equal(textOf(file), text)
  hasMode(file, mode)
}

/** A file as an older version would have left it. */
function old(name, text = 'old') {
  fs.mkdirSync(path.dirname(at(name)), { recursive: true, mode: 0o755 })
  fs.writeFileSync(at(name), text, { mode: 0o644 })
  return at(name)
}

const CHECKS = {
  async directories() {
    await pfs.createPrivateDir(at('a/b'))
    pfs.createPrivateDirSync(at('a/c'))
    await pfs.writePrivateFile(at('a/1/2/3/4/5/6/7/deep'), 'x', flush)
    holds(at('a/1/2/3/4/5/6/7/deep'), 'x')
    const [one, two] = [old('d1/f'), old('d2/f')].map((file) => path.dirname(file))
    await pfs.reconcileDir(one)
    pfs.reconcileDirSync(two)
    for (const dir of [at('a'), at('a/b'), at('a/c'), one, two]) hasMode(dir, 0o700)
  },

  async files() {
    await pfs.writePrivateFile(at('files/f'), 'one', flush)
    pfs.writePrivateFileSync(at('files/f'), Buffer.from('two'), flush)
    await pfs.appendPrivateFile(at('files/f'), '3')
    pfs.appendPrivateFileSync(at('files/f'), '4')
    holds(at('files/f'), 'two34')
    assert.equal(await pfs.readPrivateFile(at('files/f'), 'utf8'), 'two34')
    assert.equal(String(pfs.readPrivateFileSync(at('files/f'))), 'two34')
    assert.equal(await codeOf(() => pfs.writePrivateFile(at('files/f'), '', { ...flush, overwrite: false })), 'EEXIST')
    await pfs.writePrivateFile(at('files/new'), new Response('x'.repeat(200_000)).body, { ...flush, overwrite: false })
    assert.equal((await pfs.readPrivateFile(at('files/new'))).length, 200_000)
    await pfs.writePrivateFile(old('files/replaced'), 'new', flush)
    holds(at('files/replaced'), 'new')

    const handle = await pfs.openPrivateFile(at('files/opened'), 'w')
    await handle.write('a').then(() => handle.close())
    const fd = pfs.openPrivateFileSync(at('files/opened'), 'a')
    fs.writeSync(fd, 'b')
    fs.closeSync(fd)
    holds(at('files/opened'), 'ab')

    await pfs.reconcileFile(old('files/r1'))
    pfs.reconcileFileSync(old('files/r2'))
    for (const name of ['r1', 'r2']) holds(at('files', name), 'old')
    await assert.rejects(pfs.readPrivateFile(at('files')), pfs.PrivateFsError)
  },

  async 'a shared file'() {
    for (const file of [old('shared/kept'), at('shared/new')]) {
      await pfs.writeSharedFile(file, 'new', flush)
      holds(file, 'new', 0o644)
    }
  },

  async 'a link in the path'() {
    const link = at('given/link')
    if (isWindows) return
    await pfs.writePrivateFile(path.join(link, 'f'), 'x', flush)
    holds(at('given/target/f'), 'x')
    assert.equal(await codeOf(() => pfs.createPrivateDir(link)), 'ERR_SYMLINK')
  },

  async 'locks and updates'() {
    const add = (text = '') => `${text}x`
    await Promise.all([1, 2, 3].map(() => pfs.updatePrivateFile(at('state/n'), add, { ...flush, encoding: 'utf8' })))
    holds(at('state/n'), 'xxx')
    const lock = await pfs.lockPrivateFile(at('state/n'))
    assert.equal(await codeOf(() => pfs.lockPrivateFile(at('state/n'), { timeoutMs: 0 })), 'ERR_LOCKED')
    await lock.release()
    const temp = await pfs.createPrivateTempDir({ dir: at('state') })
    hasMode(temp.path, 0o700)
    fs.writeFileSync(path.join(temp.path, 'f'), 'x')
    await temp.remove()
    assert.deepEqual(fs.readdirSync(at('state')), ['n'])
  },

  async adapters() {
    const profile = await pfs.openBrowserProfile(at('profile'))
    await (await profile.openLog()).close()
    holds(path.join(profile.dir, 'launch-stderr.log'), '')
    const cache = await pfs.openMediaCache(at('cache'))
    holds((await cache.write('a', { ext: 'png' })).path, 'a')
    holds((await cache.produce((output) => fs.writeFileSync(output, 'b'))).path, 'b')
    holds((await cache.reserve()).path, '')
    assert.equal((await cache.prune({ olderThanMs: 0 })).removed, 3)
    holds(await pfs.prepareSqlite(at('db/new.db')), '')
    holds(pfs.prepareSqliteSync(old('db/old.db')), 'old')
  },

  async 'a shell snapshot'() {
    const snapshot = await pfs.createShellSnapshot({ dir: at('shell'), cwd: root })
    hasMode(path.dirname(snapshot.envFile), 0o700)
    assert.equal(pfs.shellSnapshotScripts('/a/b').envFile, '/a/b/private-fs-shell.vars')
    if (!isWindows && !lacks('programs')) {
      const sh = (script) => execFileSync('/bin/sh', ['-c', script], { encoding: 'utf8' })
      sh(snapshot.bootstrap)
      sh(snapshot.wrap('export A=é'))
      assert.equal(sh(snapshot.wrap('echo "$A $PWD"')), `é ${root}\n`)
    }
    await snapshot.dispose()
    assert.deepEqual(fs.readdirSync(at('shell')), [])
  },

  async 'an audit and a repair'() {
    const file = old('tree/sub/f')
    const summary = ({ ok, findings }) => [ok, ...findings.map(({ code }) => code)]
    const open = [false, 'open-mode', 'open-mode', 'open-mode']
    assert.deepEqual(summary(await pfs.auditTree(at('tree'))), isWindows ? [false, 'unverified'] : open)
    assert.deepEqual(summary(await pfs.reconcileTree(at('tree'))), isWindows ? [false, 'unverified'] : [true])
    holds(file, 'old')
  },

  async archives() {
    const large = 'large é'.repeat(200_000)
    for (const name of ['source/.env', 'source/sub/é.txt']) old(name)
    old('source/large', large)
    const { path: archive, skipped } = await pfs.exportArchive(at('source'), { ...flush, dir: at('exports') })
    assert.deepEqual(skipped, [{ path: '.env', reason: 'credential' }])
    hasMode(archive, 0o600)
    await pfs.importArchive(archive, at('imported'), flush)
    await pfs.copyPrivate(at('source'), at('copied'), flush)
    await pfs.copyPrivate(at('source'), at('copied'), { ...flush, overwrite: true })
    for (const dir of ['imported', 'copied']) {
      holds(at(dir, 'sub/é.txt'), 'old')
      holds(at(dir, 'large'), large)
      const age = (top) => Math.floor(fs.statSync(at(top, 'large')).mtimeMs / 1000)
      assert.equal(age(dir), age('source'))
    }
    holds(await pfs.prepareExportPath({ app: 'acme', name: 'own', dir: at('exports') }), '')
    assert.equal((await pfs.findArchives(at('exports'))).length, 2)
  },

  async 'a home'() {
    old('home/auth.json', '{"n":1}')
    const findings = []
    const options = { app: 'acme', dir: at('home'), dirs: ['logs'], secrets: ['auth.json'], env: {} }
    const home = await pfs.openHome({ ...options, onFinding: ({ code }) => findings.push(code) })
    assert.deepEqual(findings, isWindows ? ['unverified'] : [])
    for (const dir of [home.dir, home.path('logs')]) hasMode(dir, 0o700)
    await home.updateJson('auth.json', ({ n }) => ({ n: n + 1 }), flush)
    holds(home.path('auth.json'), '{\n  "n": 2\n}\n')
    await home.writeFile('token', 'x', { ...flush, secret: true })
    const { skipped } = await home.exportArchive(flush)
    assert.deepEqual(
      skipped
        .filter(({ reason }) => reason === 'secret')
        .map((each) => each.path)
        .sort(),
      ['auth.json', 'token'],
    )
    if (isWindows) return
    assert.deepEqual(pfs.openHomeSync({ ...options, homeMode: '0701' }).findings, [])
    assert.equal(pfs.openHomeSync(options).policySource, 'record')
    hasMode(home.dir, 0o701)
  },

  'a policy'() {
    assert.equal(pfs.resolvePolicy({ app: 'acme', env: { ACME_MANAGED: '1' } }).fileMode, 0o666)
    assert.equal(typeof pfs.isContainer(), 'boolean')
  },
}

async function main() {
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      await check()
    } catch (error) {
      console.log(`Failed: ${name}: ${error.stack}`)
    }
  }
  console.log('done')
}

main()
