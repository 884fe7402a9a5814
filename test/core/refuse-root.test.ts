// These calls would wreck a machine if the guard failed, so they run only in a throwaway root.

import { expect } from 'vitest'
import { inThrowawayRoot } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('mounts')

test('no call changes the mode or owner of a system path, under any policy', async () => {
  const { before, after, codes } = await inThrowawayRoot(async ({ pfs, fs, attempt }) => {
    fs.symlinkSync('/', '/tmp/to-root')
    const dirs = [
      '/',
      '/etc',
      '/etc/',
      '/tmp/to-root',
      '/bin',
      '/usr',
      '/usr/local/bin',
      '/var/lib',
      '/tmp',
      '/home',
      '/var/lib/../..',
    ]
    const watched = [...dirs, '/etc/passwd', '/root', '/data', '/home/alice']
    const modes = () => watched.map((path) => `${path} ${fs.statSync(path).mode} ${fs.statSync(path).uid}`)
    const before = modes()
    const codes = { homes: [], strict: [] }
    for (const options of [
      {},
      { homeMode: '0701' },
      { owner: { uid: 1000 } },
      { container: true },
      { managed: true },
      { skipChmod: true },
    ]) {
      const policy = pfs.resolvePolicy(options)
      const secret = { policy, secret: true, followSymlinks: true }
      for (const dir of dirs) {
        codes.homes.push((await attempt(() => pfs.openHome({ app: 'acme', env: { ACME_HOME: dir }, ...options }))).code)
        codes.homes.push((await attempt(() => pfs.reconcileTree(dir, { policy }))).code)
        const { code } = await attempt(() => pfs.createPrivateDir(dir, secret))
        // Behind a link, root acting for an account is stopped by the link rule first.
        if (!policy.skipChmod && !(policy.owner && fs.lstatSync(dir).isSymbolicLink())) codes.strict.push(code)
      }
      codes.strict.push((await attempt(() => pfs.writePrivateFile('/etc/passwd', 'x', secret))).code)
      codes.strict.push((await attempt(() => pfs.createPrivateDir('/media/acme', secret))).code)
      if (!policy.skipChmod)
        codes.strict.push((await attempt(() => pfs.openPrivateFile('/etc/passwd', 'w', secret))).code)
    }
    await pfs.writePrivateFile('/auth.json', 'one', { secret: true })
    await pfs.writePrivateFile('/auth.json', 'two', { secret: true })
    const kept = [
      fs.readFileSync('/etc/passwd', 'utf8').slice(0, 5),
      fs.readFileSync('/auth.json', 'utf8'),
      fs.statSync('/auth.json').mode,
    ]
    return { before: [...before, 'alice', 'two', 0o100600], after: [...modes(), ...kept], codes }
  })
  expect(after).toEqual(before)
  expect([...new Set([...codes.homes, ...codes.strict])]).toEqual(['ERR_PROTECTED_PATH'])
})

test('a shared directory is used as a home as it is, and a container may narrow its volume', async () => {
  const results = await inThrowawayRoot(async ({ pfs, fs }) => {
    const results = []
    for (const [dir, container] of [
      ['/data', false],
      ['/root', true],
      ['/home/alice', false],
      ['/data', true],
    ]) {
      const home = await pfs.openHome({ app: 'acme', dir, container, onFinding() {} })
      const { mode } = await home.writeFile('token', 'x')
      results.push([
        fs.statSync(dir).mode & 0o777,
        mode,
        home.findings.map(({ code, remedy }) => [code, remedy ?? 'no remedy']),
      ])
    }
    return results
  })
  const left = [0o755, 0o600, [['open-mode', 'no remedy']]]
  expect(results).toEqual([left, left, left, [0o700, 0o600, []]])
})
