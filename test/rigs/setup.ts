import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { beforeEach, expect } from 'vitest'
import { privateMatchers } from '../../src/testing/index.ts'

expect.extend(privateMatchers)

const base = fs.realpathSync(os.tmpdir())
process.env.npm_config_cache ??= path.join(os.homedir(), '.npm')
process.env.npm_config_userconfig ??= path.join(os.homedir(), '.npmrc')

// Every test gets its own HOME, TMPDIR and work directory, all open to other accounts so that they hide no leak.
beforeEach(({ onTestFinished }) => {
  process.umask(0o022)
  const scratch = fs.realpathSync.native(fs.mkdtempSync(path.join(base, 'pfs-')))
  fs.chmodSync(scratch, 0o755)
  for (const name of ['home', 'tmp', 'work']) fs.mkdirSync(path.join(scratch, name))
  const [home, tmp] = [path.join(scratch, 'home'), path.join(scratch, 'tmp')]
  Object.assign(process.env, {
    HOME: home,
    USERPROFILE: home,
    TMPDIR: tmp,
    TEMP: tmp,
    PFS_WORK: path.join(scratch, 'work'),
  })
  // Registered first, this runs last, after the test's own processes have been stopped.
  onTestFinished(() => {
    if (process.platform === 'win32') return fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 })
    spawnSync('chmod', ['-R', 'u+rwX', scratch])
    spawnSync('rm', ['-rf', scratch])
  })
})
