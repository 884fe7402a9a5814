import fs, { chmodSync } from 'node:fs'
import { chmod } from 'node:fs/promises'
import { promisify } from 'node:util'
import { expect } from 'vitest'
import { openHome, resolvePolicy } from '../../src/index.ts'
import { assertPrivate, assertPrivateTree, createTempHome, withoutChmod, withUmask } from '../../src/testing/index.ts'
import { at, dir, file, link, modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('a failure names each path, its mode and who could read it', () => {
  const { gid } = fs.statSync(file('t/a', 0o640))
  file('t/b', 0o646)
  dir('t', 0o700)
  assertPrivate(at('t'))
  expect(() => assertPrivate(link('l', 't/a'))).toThrow(`has mode 0640: group ${gid} can read it`)
  expect(() => assertPrivateTree(at('t'))).toThrow(
    /t\/b has mode 0646: every account could read and write it.*\n.*t\/a has mode 0640/,
  )
  expect(() => expect(at('t/a')).toHaveMode('0600')).toThrow('has mode 0640, not 0600')
  assertPrivateTree(at('t'), { policy: resolvePolicy({ managed: true }), exclude: ['b'] })
})

test('a missing path fails every assertion, negated or not', () => {
  const missing = at('missing')
  for (const check of [
    () => assertPrivate(missing),
    () => assertPrivateTree(missing),
    () => expect(missing).not.toBePrivate(),
    () => expect(missing).not.toBePrivateTree(),
    () => expect(missing).not.toHaveMode(0o600),
  ]) {
    expect(check).toThrow('does not exist')
  }
})

test('withUmask lasts until its function is over, however that ends', async () => {
  expect(await withUmask(0o077, () => new Promise((resolve) => setTimeout(() => resolve(process.umask()), 5)))).toBe(
    0o077,
  )
  expect(() => withUmask(0, () => JSON.parse(''))).toThrow()
  await expect(withUmask(0, () => Promise.reject(new Error('x')))).rejects.toThrow('x')
  expect(process.umask()).toBe(0o022)
})

test('withoutChmod stops every chmod, and puts each back', async () => {
  const path = file('f')
  const handle = await fs.promises.open(path)
  const chmods = [
    (mode) => chmodSync(path, mode),
    (mode) => chmod(path, mode),
    (mode) => handle.chmod(mode),
    (mode) => fs.fchmodSync(handle.fd, mode),
    (mode) => promisify(fs.chmod)(path, mode),
    (mode) => promisify(fs.fchmod)(handle.fd, mode),
  ]
  for (const [i, call] of chmods.entries()) {
    await withoutChmod(async () => {
      withoutChmod(() => {})
      await call(0)
    })
    expect(path).not.toHaveMode(0)
    await call(0o600 + i)
    expect(path).toHaveMode(0o600 + i)
  }
  await handle.close()
})

test('each scenario starts up without findings, and dispose leaves nothing', async () => {
  const modes = {}
  for (const scenario of ['fresh', 'legacy', 'managed', 'container', 'home-mode']) {
    const { dir, env, dispose } = withUmask(0o077, () => createTempHome({ app: 'my-app', scenario }))
    const before = fs.existsSync(dir) && modeOf(dir) & 0o777
    const home = await openHome({ app: 'my-app', env, shared: ['public'] })
    modes[scenario] = [before, modeOf(home.dir) & 0o777, home.policy.container, ...home.findings]
    dispose()
  }
  expect(modes).toEqual({
    fresh: [false, 0o700, false],
    legacy: [0o755, 0o700, false],
    managed: [0o770, 0o770, false],
    container: [0o755, 0o700, true],
    'home-mode': [0o701, 0o701, false],
  })
  expect(namesIn(process.env.TMPDIR)).toEqual([])
  expect(() => createTempHome({ app: 'acme', scenario: 'old' })).toThrow('fresh, legacy')
})
