import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { beforeEach } from 'vitest'

// Stryker runs vitest in threads, where the umask can't be set, and child processes use the built package, which has no
// mutants. So of the core's tests only the direct ones take part. Stryker overwrites `testNamePattern`, hence the skip.
beforeEach(({ task, skip, onTestFinished }) => {
  if (!task.file.name.startsWith('test/core/')) return
  if (!task.fullTestName.startsWith('called directly')) skip()
  const work = fs.mkdtempSync(path.join(os.tmpdir(), 'pfs-'))
  fs.chmodSync(work, 0o755)
  process.env.PFS_WORK = work
  onTestFinished(() => fs.rmSync(work, { recursive: true }))
})
