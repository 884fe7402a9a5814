import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, BOB, exec, program, ROOT, runAs } from '../rigs/child.ts'
import { at, dir, eventually, file, link, listing, namesIn, textOf } from '../rigs/files.ts'
import { CONTAINER, staying } from '../rigs/holder.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('linux')
const DECLARED = { app: 'acme', secrets: ['auth.json', 'keys', 'linked.json'] }
const copies = () =>
  spawnSync('grep', ['-rl', 'hunter2', at('..')], { encoding: 'utf8' })
    .stdout.split('\n')
    .slice(0, -1)
const backdate = (path, hours) => fs.lutimesSync(path, new Date(), new Date(Date.now() - hours * 3_600_000))

/** Gets in the middle of everything that puts a secret on disk for the time being. */
async function busy({ pfs, fs, require }, options) {
  const secret = ['hunter', 2].join('')
  const home = await pfs.openHome(options)
  const stalling = async function* () {
    yield secret
    await new Promise(() => {})
  }
  for (const name of ['auth.json', 'keys/api', 'linked.json']) void home.writeFile(name, stalling())
  void home.updateJson('config.json', () => new Promise(() => {}))
  await home.lock('instance')
  for (const temp of [await home.tempDir(), await pfs.createPrivateTempDir()])
    fs.writeFileSync(`${temp.path}/key`, secret)
  for (const { bootstrap } of [await home.shellSnapshot(), await pfs.createShellSnapshot()]) {
    require('node:child_process').execSync(bootstrap, { env: { API_KEY: secret } })
  }
  const cache = await home.mediaCache('c')
  void cache.write(stalling())
  fs.writeFileSync(await home.sqlite('chat.db'), 'SQLite format 3\0'.padEnd(512))
  await new Promise((stalled) => {
    void home.exportArchive({
      backupSqlite: (_, target) => new Promise(() => stalled(fs.writeFileSync(target, secret))),
    })
  })
  process.on('SIGUSR2', () => process.exit())
}

/** What an app does in the ordinary course of a run. */
async function run(options) {
  const home = await pfs.openHome(options)
  await (await pfs.createPrivateTempDir()).remove()
  await (await home.mediaCache('c')).prune({})
  fs.rmSync((await home.exportArchive({ exclude: ['chat.db'] })).path)
}

function install() {
  link('h/linked.json', file('dotfiles/linked.json', 0o600))
  return { ...DECLARED, dir: at('h') }
}

const leftovers = () => Object.keys(listing(at('..'))).filter((name) => name.includes('private-fs-'))

test('at a normal exit nothing is left, and no signal handler was needed for that', async () => {
  const app = await staying(ROOT, busy, install())
  expect(copies()).toHaveLength(9)
  await app.kill('SIGUSR2')
  expect({ copies: copies(), leftovers: leftovers() }).toEqual({ copies: [], leftovers: [] })
})

for (const signal of ['SIGTERM', 'SIGKILL']) {
  test(`after ${signal} the next run leaves nothing, whereas a live process's files are untouched`, async () => {
    const options = install()
    const app = await staying(ROOT, busy, options)
    const before = leftovers()
    await run(options)
    await (await pfs.openHome(options)).reconcile()
    expect(leftovers()).toEqual(before)
    expect((await app.kill(signal)).signal).toBe(signal)
    expect(copies()).toHaveLength(9)
    await run(options)
    expect({ copies: copies(), leftovers: leftovers() }).toEqual({ copies: [], leftovers: [] })
  })
}

test('a repair sweeps its whole tree, and an audit nothing', async () => {
  await (await staying(ROOT, busy, install())).kill()
  const before = leftovers()
  await pfs.auditTree(at('h'))
  expect(leftovers()).toEqual(before)
  expect(await pfs.reconcileTree(at('h'), { strict: true })).toMatchObject({ ok: true })
  expect(leftovers().filter((name) => name.startsWith('work/h/'))).toEqual([])
})

needs('mounts')("what another container made goes after a day untouched, and so does an older release's", async () => {
  const options = { ...DECLARED, dir: at('h') }
  const make = async ({ pfs }, options) => {
    const home = await pfs.openHome(options)
    await Promise.all([home.tempDir(), home.shellSnapshot(), home.lock('instance')])
  }
  await (await staying(CONTAINER, make, options)).kill()
  for (const name of [`.private-fs-${'a'.repeat(32)}.tmp`, `private-fs-shell-${'b'.repeat(32)}/private-fs-shell.vars`])
    file(`h/${name}`)
  for (const [hours, left] of [
    [23, 5],
    [25, 0],
  ]) {
    for (const name of Object.keys(listing(at('h')))) backdate(at('h', name), hours)
    await pfs.openHome(options)
    expect({ hours, left: namesIn(at('h')).length }).toEqual({ hours, left })
  }
})

test('a live maker touches its own now and then', async () => {
  const quickly = `const timers = require('node:timers/promises'), { setTimeout: wait } = timers
    timers.setTimeout = (ms, ...rest) => wait(ms / 1000, ...rest);`
  await staying({ before: quickly }, busy, install())
  const own = namesIn(at('h')).filter((name) => /\.tmp$|^private-fs-/.test(name))
  for (const name of own) backdate(at('h', name), 25)
  await eventually(() => own.every((name) => fs.statSync(at('h', name)).mtimeMs > Date.now() - 3_600_000))
  expect(own).toHaveLength(3)
})

needs('root')("only this library's names go, and only this account's", async () => {
  dir('h', 0o770, 1000)
  const dead = (await runAs(ROOT, async ({ pfs }) => (await pfs.createPrivateTempDir()).path)).split('-').at(-1)
  const names = [
    'notes.tmp',
    `private-fs-temp-${dead}.bak`,
    `notes-${dead}`,
    `.private-fs-${dead}.rescue`,
    'private-fs-shell.vars',
  ]
  const kept = [...names.map((name) => file(`h/${name}`, 0o600, ALICE)), file(`h/.private-fs-${dead}.tmp`, 0o600, BOB)]
  file(`h/.private-fs-${dead}.tmp.1`, 0o600, ALICE)
  for (const path of kept) backdate(path, 99)
  await runAs(ALICE, ({ pfs }, dir) => pfs.openHome({ app: 'acme', dir, managed: true }), at('h'))
  expect(namesIn(at('h')).map((name) => at('h', name))).toEqual([...kept, at('h/.private-fs.json')].sort())
})

needs('mounts', 'strace')(
  'the only whole copy of a mount that was being rewritten is never swept or exported',
  async () => {
    const { prefix } = await mounts('mount --bind "$1" "$2"', file('source', 0o600), file('h/config.json'))
    const write = program(({ pfs }, path) => pfs.writePrivateFileSync(path, 'new'), [at('h/config.json')])
    await exec(['strace', '-o', '/dev/null', '-P', at('h/config.json'), '-e', 'inject=write:signal=KILL', ...write], {
      prefix,
    })
    const home = await pfs.openHome({ app: 'acme', dir: at('h') })
    await home.reconcile()
    const [rescue] = namesIn(at('h'))
    expect({ mounted: textOf(at('source')), rescued: textOf(at('h', rescue)) }).toEqual({ mounted: '', rescued: 'new' })
    expect((await home.exportArchive()).skipped).toContainEqual({ path: rescue, reason: 'staged' })
  },
)

needs('root')(
  'root empties none of its own directories that an account has renamed to look like a leftover',
  async () => {
    dir('h', 0o700, 1000)
    const kept = ['.private-fs-a.tmp/f', '.private-fs-b.tmp/roots/f'].map((name) => file(`h/${name}`, 0o600))
    dir('h/.private-fs-b.tmp', 0o700, 1000)
    for (const name of namesIn(at('h'))) backdate(at('h', name), 25)
    await pfs.openHome({ app: 'acme', dir: at('h') })
    expect(kept.map(textOf)).toEqual(['old', 'old'])
  },
)

test('startup also sweeps where a file was written with secret: true', async () => {
  const options = { ...install(), secrets: [], files: ['linked.json'] }
  async function stall({ pfs }, options) {
    const home = await pfs.openHome(options)
    await home.createDir('vault', { secret: true })
    for (const name of ['keys/api.json', 'linked.json', 'vault/token']) {
      await new Promise((stalled) => {
        async function* token() {
          yield ['hunter', 2].join('')
          await new Promise(() => stalled())
        }
        void home.writeFile(name, token(), { secret: name !== 'vault/token' })
      })
    }
  }
  await (await staying(ROOT, stall, options)).kill()
  expect(copies()).toHaveLength(3)
  fs.appendFileSync(at('h/.private-fs-secrets'), '{"vers')
  await pfs.openHome(options)
  expect(copies()).toEqual([])
})
