import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { describe, expect, vi } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, BOB, must, readableBy, TEAM } from '../rigs/child.ts'
import { cli } from '../rigs/cli.ts'
import { at, dir, failure, file, link, listing, modeOf, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { DECLARED, open, openerAs } from '../rigs/home.ts'
import { mounts, READ_ONLY } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const inHome = openerAs(DECLARED)
const record = () => at('h/.private-fs.json')
/** A group's home that is root's would be a volume, which is never narrowed. */
const OWNER = process.getuid?.() === 0 ? 1000 : undefined
const MANAGED = { ACME_MANAGED: '1' }
const WEB = { ACME_HOME_MODE: '0701' }
const fix = (...more) => cli(['audit', at('h'), '--fix', ...more])

async function groupHome() {
  dir('h', 0o2770, OWNER)
  dir('h/logs', 0o2770, OWNER)
  file('h/config.json', 0o660, { uid: OWNER })
  await open({ env: MANAGED })
}

test("a group's home keeps its modes through runs and repairs without the variable", async () => {
  await groupHome()
  const before = listing(at('h'))
  const home = await open()
  expect(home).toMatchObject({ policy: { managed: true }, policySource: 'record', findings: [] })
  expect(await home.reconcile()).toMatchObject({ changed: 0, policySource: 'record' })
  for (const more of [[], ['--app', 'acme']])
    expect(await fix(...more)).toMatchObject({ status: 0, stdout: expect.stringMatching("managed.*home's record") })
  expect(pfs.openHomeSync({ ...DECLARED, dir: at('h') }).policySource).toBe('record')
  expect(listing(at('h'))).toEqual(before)
  expect(record()).toHaveMode(0o640)
})

test('the command spares what the app shares, and closes the rest to others', async () => {
  file('h/www/public/index.html')
  file('h/workspace/notes.md')
  await open({ env: WEB, shared: ['www/public'] })
  dir('h/workspace', 0o701)
  expect(record()).toHaveMode(0o600)
  const { status, stdout } = await fix('--app', 'acme', '--json')
  expect({ status, ...JSON.parse(stdout) }).toMatchObject({ status: 0, total: 0, policySource: 'record' })
  const names = ['', 'www', 'www/public', 'www/public/index.html', 'workspace', 'workspace/notes.md']
  expect(names.map((name) => modeOf(at('h', name)))).toEqual([0o701, 0o701, 0o755, 0o644, 0o700, 0o600])
})

test('the record follows what the app shares, and is not written again while it is right', async () => {
  await open({ env: WEB, shared: ['a'] })
  await open({ shared: ['a', 'b'] })
  const { ino } = fs.statSync(record())
  await open({ env: WEB, shared: ['a', 'b'] })
  expect({ ino: fs.statSync(record()).ino, ...JSON.parse(textOf(record())) }).toMatchObject({ ino, shared: ['a', 'b'] })
})

test('a script that leans on the record honours its names, and only a start with the variable drops one', async () => {
  file('h/public/index.html')
  await open({ env: WEB, shared: ['public'] })
  for (const shared of [undefined, ['feeds']]) {
    const home = await open({ shared })
    expect([home.findings, (await home.reconcile()).changed]).toEqual([[], 0])
  }
  const recorded = () => JSON.parse(textOf(record())).shared
  await open({ env: MANAGED })
  expect(recorded()).toEqual(['public', 'feeds'])
  await open({ env: WEB, shared: ['feeds'] })
  expect(recorded()).toEqual(['feeds'])
})

test("a group's home that everyone can list is remembered once its remedy has been run", async () => {
  dir('h', 0o2775, OWNER)
  await must(['sh', '-c', (await open({ env: MANAGED })).findings[0].remedy])
  expect(await open()).toMatchObject({ policySource: 'record', findings: [] })
  dir('h', 0o2775, OWNER)
  expect((await open()).findings).toMatchObject([{ message: expect.stringMatching('ACME_MANAGED=1') }])
})

test('a repair that ends the share removes its record', async () => {
  await groupHome()
  await cli(['audit', at('h'), '--app', 'acme', '--fix'], { ACME_MANAGED: '0' })
  expect([modeOf(at('h')), fs.existsSync(record())]).toEqual([0o2700, false])
})

test('a home that shares nothing gets no record', async () => {
  for (const options of [{}, { container: true }, { skipChmod: true }, { homeMode: '0700' }]) {
    await open({ ...options, dirs: [] })
    expect(namesIn(at('h'))).toEqual([])
  }
})

describe.each([
  ['ACME_MANAGED=0', () => ({ ACME_MANAGED: '0' })],
  ['ACME_HOME_MODE=0700', () => ({ ACME_HOME_MODE: '0700' })],
  ['a chmod', () => void dir('h', 0o755)],
])('%s', (_, end) => {
  test('ends the share, which a later chmod does not bring back', async () => {
    await groupHome()
    expect((await open({ env: end() ?? {} })).findings).toEqual([])
    expect({ config: modeOf(at('h/config.json')), home: modeOf(at('h')) & 0o777 }).toEqual({
      config: 0o600,
      home: 0o700,
    })
    dir('h', 0o2770, OWNER)
    expect((await open()).policy.managed).toBe(false)
  })
})

const SPOILED = {
  damaged: () => fs.truncateSync(record(), 20),
  empty: () => fs.truncateSync(record(), 0),
  'of a newer version': () => fs.writeFileSync(record(), textOf(record()).replace('1', '2')),
  'writable by the group': () => fs.chmodSync(record(), 0o660),
  'a link': () => [fs.renameSync(record(), at('elsewhere')), link('h/.private-fs.json', at('elsewhere'))],
  'a second name of a file': () => fs.linkSync(record(), at('elsewhere')),
  'a directory': () => [fs.rmSync(record()), fs.mkdirSync(record())],
  'a FIFO': () => [fs.rmSync(record()), execFileSync('mkfifo', [record()])],
  "a member's": () => fs.chownSync(record(), 1001, 1001),
}

for (const [what, spoil] of Object.entries(SPOILED)) {
  needs(what === "a member's" ? 'root' : 'posix')(
    `a record that is ${what} stops no healing, and is a finding`,
    async () => {
      await groupHome()
      spoil()
      const { findings } = JSON.parse((await cli(['audit', at('h'), '--json'])).stdout)
      expect(findings).toContainEqual(expect.objectContaining({ path: record(), code: 'unverified' }))
      const home = await open()
      expect(home).toMatchObject({
        policySource: 'default',
        findings: [{ path: at('h') }, { path: record(), code: 'unverified' }],
      })
      expect([modeOf(at('h')), modeOf(at('h/config.json'))]).toEqual([0o2700, 0o600])
      await must(['sh', '-c', home.findings[1].remedy])
      expect((await open()).findings).toEqual([])
    },
  )
}

test('a start with the variable replaces a spoiled record', async () => {
  await groupHome()
  for (const spoil of [SPOILED.damaged, SPOILED['writable by the group'], SPOILED['a link']]) {
    spoil()
    expect((await open({ env: MANAGED })).findings).toEqual([])
    expect((await open()).policySource).toBe('record')
  }
})

test('a record from another home opens nothing and stops no healing', async () => {
  await groupHome()
  await open({ dir: at('web'), env: WEB, shared: ['config.json'] })
  await open({ dir: dir('listable', 0o755), env: MANAGED })
  for (const from of ['h', 'web', 'listable']) {
    for (const mode of [0o700, 0o755]) {
      const config = file('other/config.json')
      fs.copyFileSync(at(from, '.private-fs.json'), `${dir('other', mode)}/.private-fs.json`)
      await open({ dir: at('other') })
      expect([modeOf(at('other')), modeOf(config)]).toEqual([0o700, 0o600])
    }
  }
})

test('no export, import or copy carries a record along', async () => {
  await groupHome()
  const skipped = { path: '.private-fs.json', reason: 'record' }
  expect((await (await open()).exportArchive({ output: at('ours.tgz') })).skipped).toContainEqual(skipped)
  await must(['tar', '-czf', at('theirs.tgz'), '-C', at(), 'h'])
  expect((await pfs.importArchive(at('theirs.tgz'), at('a'))).skipped).toContainEqual(skipped)
  expect((await pfs.copyPrivate(at('h'), at('b'))).skipped).toContainEqual(skipped)
})

test('a record that cannot be read for a fault stops the start, rather than the share', async () => {
  await groupHome()
  const spy = vi.spyOn(fs, 'readSync').mockImplementationOnce(() => {
    throw Object.assign(new Error('EIO: i/o error, read'), { code: 'EIO', syscall: 'read' })
  })
  expect(await failure(() => open().finally(() => spy.mockRestore()))).toMatchObject({ code: 'EIO', path: record() })
  expect(at('h')).toHaveMode(0o2770)
})

needs('mounts')('a record that cannot be written is a finding', async () => {
  const space = await mounts(READ_ONLY, dir('h', 0o2770, 1000, TEAM))
  const { value } = await inHome({ ...ALICE, ...space, env: MANAGED }, (home) => home.findings, { dirs: [] })
  expect(value).toMatchObject([{ path: record(), message: expect.stringMatching('EROFS') }])
})

needs('root')('root writes the record for the owner, a member writes none, and a member can use it', async () => {
  dir('h', 0o770, 1000, TEAM)
  const member = { ...BOB, groups: [TEAM] }
  await inHome({ ...member, env: MANAGED }, () => {}, { dirs: [] })
  expect(namesIn(at('h'))).toEqual([])
  await inHome({ env: MANAGED, umask: 0o077 })
  expect([ownerOf(record()), modeOf(record())]).toEqual([`1000:${TEAM}`, 0o640])
  expect(await inHome(member, (home) => home.policySource)).toEqual({ value: 'record' })
  expect(await readableBy({ uid: 33 }, record())).toEqual([])
})

test("without a record, --fix asks before it closes a group's home, and either answer works", async () => {
  dir('h', 0o2770, OWNER)
  file('h/config.json', 0o660, { uid: OWNER })
  for (const more of [[], ['--exclude', 'config.json']])
    expect(await fix('--app', 'acme', ...more)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching('ACME_MANAGED=1.*--force'),
    })
  expect((await fix()).status).toBe(2)
  expect((await cli(['audit', at('h'), '--app', 'acme', '--fix'], MANAGED)).status).toBe(0)
  expect(at('h')).toHaveMode(0o2770)
  expect((await fix('--app', 'acme', '--force')).status).toBe(0)
  expect(at('h')).toHaveMode(0o2700)
})

test("closing what looked like a group's home is a finding, whose advice restores it", async () => {
  for (const name of ['h', 'h/logs', 'h/sessions']) dir(name, 0o2770, OWNER)
  file('h/auth.json', 0o660, { uid: OWNER })
  const before = listing(at('h'))
  const [{ message }] = (await open()).findings
  await must(['sh', '-c', /set ACME_MANAGED=1 and run (.*)\.$/.exec(message)[1]])
  expect((await open({ env: MANAGED })).findings).toEqual([])
  expect(listing(at('h'))).toMatchObject(before)
})
