import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { auditTree } from '../../src/index.ts'
import { createTempHome } from '../../src/testing/index.ts'
import { ALICE, cliPath, exec, nodePath } from '../rigs/child.ts'
import { cli } from '../rigs/cli.ts'
import { at, dir, file, modeOf, ownerOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test("--json prints the function's result, and --strict fails on what is shielded", async () => {
  file('t/f')
  dir('t', 0o700)
  const { status, stdout } = await cli(['audit', 't', '--json'])
  expect([status, JSON.parse(stdout)]).toEqual([0, await auditTree(at('t'))])
  expect((await cli(['audit', 't', '--strict'])).status).toBe(1)
})

test('--app finds the home and its policy, and --fix asks before it could break a share', async () => {
  const { dir, env } = createTempHome({ app: 'acme', scenario: 'home-mode' })
  const fix = ['audit', '--app', 'acme', '--fix']
  expect(await cli(fix, env)).toMatchObject({ status: 2, stderr: expect.stringMatching('--exclude.*--force') })
  expect(await cli(fix, { ...env, ACME_HOME_MODE: undefined })).toMatchObject({ status: 2 })
  expect(await cli([...fix, '--exclude', 'pubic'], env)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching('does not exist'),
  })
  expect(await cli([...fix, '--exclude', 'public/'], env)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching('home mode 0701'),
  })
  expect([dir, `${dir}/public`].map(modeOf)).toEqual([0o701, 0o755])
  await cli([...fix, '--force'], env)
  expect([dir, `${dir}/public`].map(modeOf)).toEqual([0o701, 0o700])
})

needs('root')("root repairs an account's tree, and hands over root's files only in an app's home", async () => {
  dir('t', 0o755, 1000)
  const roots = file('t/roots')
  expect([(await cli(['audit', 't', '--fix'])).status, ownerOf(roots), modeOf(roots)]).toEqual([0, '0:0', 0o644])
  expect([(await cli(['audit', 't', '--fix', '--app', 'acme'])).status, ownerOf(roots)]).toEqual([0, '1000:1000'])
})

needs('root')(
  "root's remedy for a hard link keeps the owner, and a directory that can't be read is a failure",
  async () => {
    dir('t', 0o700, 1000)
    fs.linkSync(file('store', 0o644, ALICE), at('t/f'))
    execFileSync('sh', ['-ec', JSON.parse((await cli(['audit', 't', '--json'])).stdout).findings[0].remedy])
    expect([ownerOf(at('t/f')), modeOf(at('t/f'))]).toEqual(['1000:1000', 0o600])
    expect(await exec([nodePath(), cliPath(), 'audit', dir('roots', 0o700)], ALICE)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching('EACCES'),
    })
  },
)

needs('root')("--fix leaves a group's directory that is root's, unless --app makes it a volume", async () => {
  const paths = [dir('t', 0o2770, 0, 1000), file('t/notes', 0o660, { uid: 0, gid: 1000 })]
  expect(await cli(['audit', 't', '--fix'])).toMatchObject({ status: 2, stderr: expect.stringMatching('--force') })
  expect(await cli(['audit', 't', '--fix', '--app', 'acme'])).toMatchObject({ stderr: '' })
  expect(paths.map(modeOf)).toEqual([0o2770, 0o660])
})

test('--fix changes nothing if an --exclude is misspelt, even if it is forced', async () => {
  const page = file('t/public/index.html')
  for (const force of [[], ['--force']]) {
    const { status, stderr } = await cli(['audit', 't', '--fix', '--exclude', 'pubilc', ...force])
    expect({ status, mode: modeOf(page) }).toEqual({ status: 2, mode: 0o644 })
    expect(stderr).toMatch('pubilc, which does not exist')
  }
})
