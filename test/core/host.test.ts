import fs from 'node:fs'
import os from 'node:os'
import { afterEach, expect, test, vi } from 'vitest'
import { LocalHost, userHomeOf } from '../../src/core/host.ts'
import { resolvePolicy } from '../../src/policy/policy.ts'
import { comparable } from '../../src/policy/protected.ts'

afterEach(() => vi.restoreAllMocks())

test("the host's homes are the policy's, the process's and the accounts', as given and as resolved", () => {
  vi.spyOn(os, 'homedir').mockReturnValue('/h/process')
  vi.spyOn(os, 'tmpdir').mockReturnValue('/t/')
  vi.spyOn(fs, 'readFileSync').mockImplementation((path) =>
    path === '/etc/passwd' ? 'a:x:1:1::/h/a:/bin/sh\nb:x:2:2:::\n' : '',
  )
  vi.spyOn(fs.realpathSync, 'native').mockImplementation((path) =>
    path === '/h/policy' ? '/disk/policy' : fs.statSync('no-such-file'),
  )
  const { homes, temps } = new LocalHost(resolvePolicy({ env: { HOME: '/h/policy', USERPROFILE: '/h/policy' } }))
  expect([...homes].sort()).toEqual(['/disk/policy', '/h/a', '/h/policy', '/h/process'])
  expect([...temps]).toEqual([comparable('/t', process.platform)])
})

test('an account without a home has none', () => {
  const policy = resolvePolicy({ env: {} })
  vi.spyOn(os, 'homedir')
    .mockReturnValueOnce('')
    .mockImplementation(() => fs.statSync('no-such-file'))
  expect([userHomeOf(policy), userHomeOf(policy)]).toEqual([undefined, undefined])
})
