import fs from 'node:fs'
import { expect } from 'vitest'
import { resolvePolicy } from '../../src/index.ts'
import { assertPrivate, assertPrivateTree } from '../../src/testing/index.ts'
import { at, dir, file, link } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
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

needs()('a home is judged by its own policy, secrets and shares', async () => {
  file('h/public/index.html')
  const home = await open({ homeMode: '0701', shared: ['public'], secrets: ['keys'] })
  expect(home).toBePrivateTree()
  expect(home.dir).not.toBePrivateTree({ policy: home.policy })
  for (const name of ['keys', 'workspace']) {
    dir(`h/${name}`, 0o701)
    expect(() => expect(home).toBePrivateTree()).toThrow(`${name} has mode 0701`)
    dir(`h/${name}`, 0o700)
  }
})
