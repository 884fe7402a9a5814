// The packed package, wherever apps ship it.

import fs from 'node:fs'
import { expect, inject } from 'vitest'
import * as pfs from '../../src/index.ts'
import { must, nodePath } from '../rigs/child.ts'
import { at, dir, file, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { project, smoke, tool } from './rig.ts'

const test = needs('linux')
const node = (...args) => [nodePath(), ...args]

test('the smoke program uses every export, and passes on Node', async () => {
  const text = textOf('test/runtimes/smoke.mjs')
  expect(Object.keys(pfs).filter((name) => !new RegExp(`pfs\\.${name}\\b`).test(text))).toEqual([])
  await smoke(node('smoke.mjs'), project())
})

const BUNDLERS = {
  'esbuild as ESM': (out) => [
    tool('esbuild'),
    'smoke.mjs',
    '--bundle',
    '--platform=node',
    '--format=esm',
    `--outfile=${out}/index.mjs`,
  ],
  'esbuild as CommonJS': (out) => [
    tool('esbuild'),
    'smoke.mjs',
    '--bundle',
    '--minify',
    '--platform=node',
    `--outfile=${out}/index.cjs`,
  ],
  rollup: (out) => [
    tool('rollup'),
    'smoke.mjs',
    '--plugin=node-resolve',
    '--inlineDynamicImports',
    `--file=${out}/index.mjs`,
  ],
  ncc: (out) => [tool('ncc'), 'build', 'smoke.mjs', '--out', out],
}

for (const [name, command] of Object.entries(BUNDLERS)) {
  test(`a bundle from ${name} needs no banner and no node_modules`, async () => {
    await must(command(dir('out')), project('@rollup'))
    fs.rmSync(at('app'), { recursive: true })
    await smoke(
      node(
        at(
          'out',
          fs.readdirSync(at('out')).find((each) => each.startsWith('index.')),
        ),
      ),
      { cwd: at('out') },
    )
  })
}

test('Bun', () => smoke([tool('bun'), 'smoke.mjs'], project()))

test('a program from bun build --compile', async () => {
  await must([tool('bun'), 'build', '--compile', 'smoke.mjs', '--outfile', at('program')], project())
  await smoke([at('program')], { cwd: at() })
})

test('under Bun, an open file whose name is not UTF-8 is a finding', async () => {
  fs.writeFileSync(Buffer.concat([Buffer.from(`${dir('t', 0o711)}/`), Buffer.of(0xff)]), 'x')
  const script = `console.log((await (await import('private-fs')).auditTree('${at('t')}')).total)`
  expect(await must([tool('bun'), '-e', script], project())).toBe('2\n')
})

const deno = (...args) => ['deno', 'run', '--no-prompt', '--no-lock', '--cached-only', ...args]

needs('deno')('Deno with every permission', () => smoke(deno('-A', 'smoke.mjs'), project()))

needs('deno')('Deno with narrow permissions', () => {
  const permissions = ['--allow-read', `--allow-write=${at('smoke')}`, '--allow-sys', '--allow-env']
  return smoke(deno(...permissions, 'smoke.mjs'), { ...project(), lacks: 'programs' })
})

const KIT = `
  const home = kit.createTempHome({ app: 'acme', scenario: 'legacy' })
  const file = home.dir + '/auth.json'
  try {
    kit.withoutChmod(() => fs.chmodSync(file, 0o600))
    console.log((fs.statSync(file).mode & 0o777).toString(8))
  } catch (error) {
    console.log(error.message)
  }
  fs.chmodSync(file, 0o600)
  kit.assertPrivate(file)
  home.dispose()`

for (const [runtime, rig, command, said] of [
  ['Deno', 'deno', (script) => deno('-A', script), /under Node/],
  ['Bun', 'linux', (script) => [tool('bun'), script], /^644$/m],
]) {
  needs(rig)(`under ${runtime} the test kit works or says why not, and leaves chmod working`, async () => {
    const options = project()
    for (const [name, head] of [
      ['kit.mjs', "import * as fs from 'node:fs'; import * as kit from 'private-fs/testing'"],
      ['kit.cjs', "const fs = require('node:fs'), kit = require('private-fs/testing')"],
    ]) {
      expect(await must(command(file(`app/${name}`, 0o644, { text: head + KIT })), options), name).toMatch(said)
    }
  })
}

const MANAGERS = {
  pnpm: { install: [tool('pnpm'), 'add'], run: node() },
  'Yarn PnP': { install: [tool('yarn'), 'add'], run: [tool('yarn'), 'node'] },
}

for (const [name, { install, run }] of Object.entries(MANAGERS)) {
  test(`installed by ${name}`, async () => {
    file('app/package.json', 0o644, { text: '{ "private": true }' })
    fs.copyFileSync('test/runtimes/smoke.mjs', at('app/smoke.mjs'))
    const env = { YARN_NPM_REGISTRY_SERVER: inject('registry'), YARN_ENABLE_TELEMETRY: '0', YARN_NODE_LINKER: 'pnp' }
    await must([...install, `private-fs@file:${inject('packed')}`], { cwd: at('app'), env })
    await smoke([...run, 'smoke.mjs'], { cwd: at('app'), env })
  })
}

test("Node's permission model", () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission'
  const flags = [flag, '--allow-fs-read=*', `--allow-fs-write=${at('smoke')}/*`]
  return smoke(node(...flags, 'smoke.mjs'), { ...project(), lacks: 'fsync programs' })
})

needs('root', 'bwrap')('a user namespace', () => {
  // Root's scratch directory in /tmp could be anyone's to the sandbox, so the work directory is shown as /mnt.
  const sandbox = ['bwrap', '--unshare-user', '--ro-bind', '/', '/', '--dev', '/dev', '--bind', at(), '/mnt']
  return smoke([...sandbox, ...node('smoke.mjs')], { ...project(), uid: 1000, owner: 1000, seenAs: '/mnt/smoke' })
})
