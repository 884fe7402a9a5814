import fs from 'node:fs'
import { expect } from 'vitest'
import { openHome } from '../../src/index.ts'
import { createTempHome, withUmask } from '../../src/testing/index.ts'
import { modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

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
