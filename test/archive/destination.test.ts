import { execFileSync } from 'node:child_process'
import path from 'node:path'
import { expect } from 'vitest'
import { exportArchive, prepareExportPath, resolvePolicy } from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, dir, failure, link, modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@localhost', ...args], { cwd, stdio: 'ignore' })
const where = async (dir = undefined) => path.dirname(await prepareExportPath({ app: 'acme', name: 'work', dir }))
const fallbacks = () => [
  `${process.env.HOME}/.acme-profile-exports`,
  `${process.env.TMPDIR}/acme-profile-exports-${process.getuid()}`,
]

needs('git')('the destination is the first that lies outside every checkout, and fails closed', async () => {
  expect(await where(at('plain'))).toBe(at('plain'))
  git(dir('repo'), 'init')
  git(at('repo'), 'commit', '--allow-empty', '-m', 'x')
  git(at('repo'), 'worktree', 'add', at('worktree'))
  for (const inside of [at('repo/a/b'), at('worktree/a'), `${link('link', dir('repo/sub'))}/a`])
    expect(await where(inside)).toBe(fallbacks()[0])
  git(process.env.HOME, 'init')
  expect(await where(at('repo/a'))).toBe(fallbacks()[1])
  git(process.env.TMPDIR, 'init')
  expect(await failure(() => where(at('repo/a')))).toMatchObject({
    code: 'ERR_INSIDE_CHECKOUT',
    message: expect.stringMatching('Pass output'),
  })
  expect(namesIn(at('repo'))).toEqual(['.git', 'sub'])
})

needs('git')('the destination does not depend on the working directory', async () => {
  git(dir('repo'), 'init')
  const exportFrom = (cwd, home) =>
    runAs(
      ROOT,
      async ({ pfs }, cwd, dir) => {
        process.chdir(cwd)
        return (await (await pfs.openHome({ app: 'acme', dir })).exportArchive()).path
      },
      cwd,
      home,
    )
  expect(path.dirname(await exportFrom(at(), at('repo/home')))).toBe(fallbacks()[0])
  expect(path.dirname(await exportFrom(at('repo'), at('home')))).toBe(at('home/profile-exports'))
})

test('the destination is owner-only from creation, even when managed, and never the same twice', async () => {
  const options = { app: 'acme', name: 'work', dir: at('d'), policy: resolvePolicy({ managed: true }) }
  const paths = await withUmask(0, () =>
    withoutChmod(async () => [
      await prepareExportPath(options),
      await prepareExportPath(options),
      (await exportArchive(dir('src'), options)).path,
    ]),
  )
  expect(new Set(paths).size).toBe(3)
  for (const each of paths) expect(path.basename(each)).toMatch(/^work-\d{4}-.*Z\.tar\.gz$/)
  expect([at('d'), ...paths].map(modeOf)).toEqual([0o700, 0o600, 0o600, 0o600])
  expect(await where(link('link', at('d')))).toBe(fallbacks()[0])
})

test('a bad name is refused', async () => {
  for (const name of ['', '.', '..', '../x', 'a/b', 'a\\b', 'a\0', 'a\n\x1bb', 'x'.repeat(300)]) {
    expect(await failure(() => prepareExportPath({ app: 'acme', name }))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  }
  expect(namesIn(process.env.HOME)).toEqual([])
})
