import fs from 'node:fs'
import { expect, test } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, program, runAs, start, tryAs } from '../rigs/child.ts'
import { at, dir, eventually, file, link, listing, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'
import { rows } from '../rigs/table.ts'

async function everything({ pfs }, dir, options) {
  const home = await pfs.openHome({
    app: 'acme',
    dir,
    dirs: ['old', 'new'],
    files: ['config.json'],
    onFinding() {},
    ...options,
  })
  const outcomes = [
    await home.writeFile('new/f', 'one'),
    home.writeFileSync('new/f', 'two'),
    await home.createDir('old'),
  ]
  await (await (await home.browserProfile()).openLog()).close()
  await (await home.mediaCache('images')).write('x')
  await home.sqlite('chat.db')
  const { entries } = await home.exportArchive({ backupSqlite() {} })
  await pfs.writeSharedFile(home.path('config.json'), 'shared')
  const { findings } = await home.reconcile()
  return {
    outcomes,
    entries,
    findings: findings.map(({ code }) => code),
    text: await home.readFile('new/f', { encoding: 'utf8' }),
  }
}

function oldInstall(name, uid = undefined) {
  for (const each of [name, `${name}/old`]) dir(each, 0o755, uid)
  for (const each of ['config.json', 'old/f']) file(`${name}/${each}`, 0o644, { uid })
  return at(name)
}

test('everything works on this platform', async () => {
  const { entries, text, findings } = await everything({ pfs }, oldInstall('h'), {})
  expect([entries, text, findings]).toEqual([9, 'two', process.platform === 'win32' ? ['unverified'] : []])
})

needs('mounts')('without /proc, the path-based way gives the same table, for the account and for root', async () => {
  const space = await withoutProc()
  for (const [name, row] of Object.entries(rows(0o022))) {
    for (const account of [ALICE, {}]) {
      const home = oldInstall(`${name}${account.uid}`, 1000)
      await runAs({ ...account, ...space }, everything, link(`to-${name}${account.uid}`, home), row.options)
      const modes = ['new', 'old', 'new/f', 'config.json', 'old/f', 'chat.db'].map((each) => modeOf(`${home}/${each}`))
      expect(modes, name).toEqual([row.newDir, row.oldDir, row.newFile, row.oldFile, row.oldFile, row.newDb])
    }
  }
})

needs('mounts')('without /proc, a path that anyone could redirect is refused', async () => {
  const space = await withoutProc()
  const files = [file('open/d/f'), file('open/f')]
  dir('open', 0o777)
  const before = listing(at())
  for (const path of files)
    expect(await tryAs(space, ({ pfs }, path) => pfs.reconcileFile(path), path)).toMatchObject({
      code: 'ERR_UNSAFE_ANCESTOR',
    })
  expect(listing(at())).toEqual(before)
})

needs('mounts')(
  "without /proc, an account's own tree is repaired below a directory that a group can write",
  async () => {
    dir('data', 0o771, 0, 1000)
    dir('data/app', 0o700, 1000)
    const tree = oldInstall('data/app/h', 1000)
    const report = await runAs({ ...ALICE, ...(await withoutProc()) }, ({ pfs }, dir) => pfs.reconcileTree(dir), tree)
    expect(report).toMatchObject({ changed: 4, total: 0 })

    // Inside the tree, though, what another account could swap is only reported.
    const ours = file('data/app/h/theirs/f', 0o644, ALICE)
    dir('data/app/h/theirs', 0o775, 1001, 1000)
    const again = await runAs({ ...ALICE, ...(await withoutProc()) }, ({ pfs }, dir) => pfs.reconcileTree(dir), tree)
    expect(again.findings).toContainEqual(
      expect.objectContaining({ path: ours, message: expect.stringMatching('swap') }),
    )
    expect(ours).toHaveMode(0o644)
  },
)

needs('mounts')(
  "without /proc, root narrows an account's database under any name, and keeps its own locks",
  async () => {
    dir('h', 0o700, 1000)
    const path = file('h/state', 0o644, { uid: 1000, text: '' })
    const inode = `:${fs.statSync(path).ino} `
    const hold = async ({ pfs, require }, path) => {
      ;new (require('libsql'))(path).exec('BEGIN EXCLUSIVE')
      console.log((await pfs.reconcileFile(path, { policy: pfs.resolvePolicy({ owner: { uid: 1000 } }) })).action)
      await new Promise((resolve) => setTimeout(resolve, 600_000))
    }
    const { output } = start(program(hold, [path]), await withoutProc())
    await eventually(() => output.stdout)
    expect({ said: output.stdout, mode: modeOf(path), locked: textOf('/proc/locks').includes(inode) }).toEqual({
      said: 'changed\n',
      mode: 0o600,
      locked: true,
    })
  },
)

/** As much of Windows as Linux can play: no accounts, no POSIX flags, no chmod, no directory flush, a busy rename. */
const AS_WINDOWS = `{
  const fs = require('node:fs')
  const { O_NOFOLLOW, O_DIRECTORY, O_NONBLOCK, O_NOCTTY, ...constants } = fs.constants
  require('tar/header'), require('node:os'), require('node:url')
  Object.defineProperty(process, 'platform', { value: 'win32' })
  const Module = require('node:module'), { _load } = Module
  Module._load = (name, ...rest) => (name === 'node:fs' ? { ...fs, constants } : _load(name, ...rest))
  for (const name of ['getuid', 'geteuid', 'getgid', 'getegid']) delete process[name]
  const denied = () => { throw Object.assign(new Error('EPERM'), { code: 'EPERM' }) }
  for (const name of ['chmodSync', 'fchmodSync', 'chownSync', 'fchownSync']) fs[name] = () => process.exit(9)
  const { fsyncSync, renameSync } = fs
  let busy = 2
  fs.fsyncSync = (fd) => (fs.fstatSync(fd).isDirectory() ? denied() : fsyncSync(fd))
  fs.renameSync = (from, to) => (busy-- > 0 ? denied() : renameSync(from, to))
  for (const name of ['lstatSync', 'fstatSync', 'statSync']) {
    const stat = fs[name]
    fs[name] = (...args) => {
      const result = stat(...args)
      return result && Object.assign(result, { mode: (result.mode & 0o170000) | 0o666, uid: 0, gid: 0 })
    }
  }
}`

needs()('the Windows branch works, and says that it protects nothing', async () => {
  const { outcomes, ...rest } = await runAs({ before: AS_WINDOWS }, everything, oldInstall('h'), {})
  expect(outcomes.map(({ action, reason }) => `${action} ${reason}`)).toEqual(
    Array(3).fill('skipped unsupported-platform'),
  )
  expect(rest).toEqual({ entries: 9, findings: ['unverified'], text: 'two' })
})

needs()('on Windows, a directory that may be crossed but not examined is no obstacle', async () => {
  const before = `${AS_WINDOWS}; {
    const fs = require('node:fs'), { lstatSync } = fs
    fs.lstatSync = (path, options) => {
      if (String(path).endsWith('/hidden')) throw Object.assign(new Error('EPERM'), { code: 'EPERM' })
      return lstatSync(path, options)
    }
  }`
  expect(await runAs({ before }, everything, oldInstall('hidden/h'), {})).toMatchObject({ text: 'two' })
})

needs('linux')("under Node's permission model a call works, or fails and leaves the old contents", async () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission'
  const flags = [flag, '--allow-fs-read=*', `--allow-fs-write=${at()}/*`]
  const flushed = await runAs(
    { flags },
    async ({ pfs, attempt }, dir) => {
      const home = await pfs.openHome({ app: 'acme', dir, files: ['config.json'] })
      await home.writeFile('config.json', 'unflushed', { fsync: false })
      return (await attempt(() => home.writeFileSync('config.json', 'flushed'))).code ?? 'done'
    },
    oldInstall('h'),
  )
  expect([
    ['done', 'flushed'],
    ['ERR_ACCESS_DENIED', 'unflushed'],
  ]).toContainEqual([flushed, textOf(at('h/config.json'))])
  expect([modeOf(at('h')), modeOf(at('h/config.json')), namesIn(at('h'))]).toEqual([
    0o700,
    0o600,
    ['config.json', 'old'],
  ])
})

needs('mounts')("without /proc, root gives nothing away through a name that the home's owner can swap", async () => {
  const home = oldInstall('h', 1000)
  const victim = file('closed/victim')
  const swapAtChmod = `{
    const [fs, programs] = [require('node:fs'), require('node:child_process')]
    for (const [module, name] of [[fs, 'openSync'], [fs, 'chmodSync'], [programs, 'spawnSync']]) {
      const call = module[name]
      module[name] = (...args) => {
        const path = args.flat().find((arg) => String(arg).endsWith('/config.json'))
        if (path && !fs.lstatSync(path).isSymbolicLink()) fs.rmSync(path), fs.symlinkSync('${victim}', path)
        return call(...args)
      }
    }
  }`
  file('h/roots')
  const startUp = ({ pfs }, dir) =>
    pfs.openHomeSync({ app: 'acme', dir, files: ['config.json', 'roots'], onFinding() {} }).findings.length
  const before = listing(at('closed'))
  expect(await runAs({ ...(await withoutProc()), before: swapAtChmod }, startUp, home)).toBe(2)
  expect([listing(at('closed')), modeOf(at('h/roots'))]).toEqual([before, 0o644])
})
