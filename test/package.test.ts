// The package as its users get it: packed, installed in another project, and run there.

import fs from 'node:fs'
import path from 'node:path'
import { expect } from 'vitest'
import { exec, must, nodePath, ROOT, stage } from './rigs/child.ts'
import { at, dir, file, link, textOf } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'

const repo = process.cwd()
const tool = (name) => [nodePath(), path.join(repo, 'node_modules', name)]
const inProject = () => ({ cwd: at('app'), env: { NO_COLOR: '1', VITEST: undefined } })

/** A copy of the sources, because packing builds, and other tests are using this checkout's build. */
function sources() {
  for (const name of [
    'src',
    'docs',
    'package.json',
    'package-lock.json',
    'tsconfig.json',
    'tsup.config.ts',
    'README.md',
    'LICENSE',
  ]) {
    fs.cpSync(name, at('checkout', name), { recursive: true })
  }
  return { cwd: at('checkout') }
}

async function install(spec) {
  file('app/package.json', 0o644, { text: '{ "private": true }' })
  await must(['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', spec], inProject())
}

const SUITE = `
expect.extend(kit.privateMatchers)
test('startup heals a legacy home', async () => {
  const { dir, env, dispose } = kit.createTempHome({ app: 'acme', scenario: 'legacy' })
  expect(dir).not.toBePrivate()
  expect(() => expect(dir).toBePrivateTree()).toThrow(/auth.json has mode 0644: every account can read it/)
  const home = await pfs.openHome({ app: 'acme', env, secrets: ['auth.json'] })
  await kit.withUmask(0, () => kit.withoutChmod(() => home.writeFile('new/token', 'x')))
  await pfs.writeSharedFile(home.path('config.json'), '{}')
  await home.reconcile()
  expect((await home.exportArchive()).path).toHaveMode(0o600)
  expect(dir).toBePrivateTree()
  dispose()
})
`

needs()('the packed package runs a suite under vitest, jest and node:test, and its types check', async () => {
  const checkout = sources()
  link('checkout/node_modules', path.join(repo, 'node_modules'))
  await must(['npm', 'pack', '--pack-destination', dir('packed')], checkout)
  await install(at('packed', fs.readdirSync(at('packed'))[0]))
  link('app/node_modules/@types/node', path.join(repo, 'node_modules/@types/node'))
  const write = (name, text) => file(`app/${name}`, 0o644, { text })
  const tsc = (...files) =>
    must(
      [...tool('typescript/bin/tsc'), '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', ...files],
      inProject(),
    )

  write('jest.test.js', `const pfs = require('private-fs'), kit = require('private-fs/testing')${SUITE}`)
  expect(await exec([...tool('jest/bin/jest.js'), 'jest.test.js'], inProject())).toMatchObject({
    status: 0,
    stderr: expect.stringMatching('1 passed'),
  })

  const plain = `import { throws } from 'node:assert'
    import { test } from 'node:test'
    import { openHomeSync } from 'private-fs'
    import { assertPrivate, assertPrivateTree, createTempHome } from 'private-fs/testing'
    test('startup', () => {
      const { dir, env } = createTempHome({ app: 'acme', scenario: 'legacy' })
      assertPrivate(openHomeSync({ app: 'acme', env }).dir)
      throws(() => assertPrivateTree(dir), /app.log has mode 0644/)
    })`
  expect(await must([nodePath(), '--test', write('node.test.mjs', plain)], inProject())).toMatch('pass 1')
  // Without vitest installed, as ESM and as CommonJS.
  await tsc(write('plain.mts', plain), write('plain.cts', plain))

  link('app/node_modules/vitest', path.join(repo, 'node_modules/vitest'))
  const typed = write(
    'typed.test.mts',
    `import * as pfs from 'private-fs'
    import * as kit from 'private-fs/testing'
    import { expect, test } from 'vitest'${SUITE}
    // @ts-expect-error: a mode is required
    void (() => expect('').toHaveMode())`,
  )
  expect(await must([...tool('vitest/vitest.mjs'), 'run', typed], inProject())).toMatch('1 passed')
  await tsc('--skipLibCheck', typed)
  expect(await must([at('app/node_modules/.bin/private-fs'), 'check-archives'], inProject())).toMatch('OK')
})

needs('git')('installs from a git URL', async () => {
  await must(['sh', '-ec', 'git init; git add .; git -c user.name=t -c user.email=t@localhost commit -m x'], sources())
  await install(`git+file://${at('checkout')}`)
  await must([nodePath(), '-e', "require('private-fs').writePrivateFileSync('token', 'x')"], inProject())
  expect(at('app/token')).toHaveMode(0o600)
})

needs()('importing the main entry loads no dependency and patches nothing', async () => {
  const script = `const fs = require('node:fs')
    const state = () => [...Object.values(fs), ...Object.values(process).filter((each) => typeof each === 'function'), process.eventNames().join()]
    process.umask = () => process.exit(1)
    const before = state()
    require('private-fs')
    const changed = state().filter((each, i) => each !== before[i]).length
    require('private-fs').openHomeSync({ app: 'acme', managed: true, onFinding() {} }).writeFileSync('a', 'x')
    console.log(changed, Object.keys(require.cache).join())`
  expect(await must([nodePath(), '-e', script], ROOT)).toBe(`0 ${stage()}/node_modules/private-fs/dist/index.cjs\n`)
  expect(textOf('dist/index.js')).not.toMatch(/^import /m)
  expect(textOf('dist/THIRD-PARTY-LICENSES.md')).toMatch(/write-file-atomic.*Copyright.*signal-exit.*Copyright/s)
})
