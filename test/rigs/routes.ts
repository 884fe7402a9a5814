// The library names a directory by its path if that is short and nobody else can change it, and otherwise holds it
// and goes through /proc/self/fd. Which of the two a test meets must not depend on where TMPDIR is.

import fs from 'node:fs'
import { onTestFinished } from 'vitest'

export const ROUTES = ['by path', 'by descriptor']

/** Moves this test's work directory to where calls take that route. */
export function takeRoute(route) {
  const work = fs.mkdtempSync('/tmp/pfs-')
  fs.chmodSync(work, route === 'by path' ? 0o755 : 0o775)
  process.env.PFS_WORK = work
  onTestFinished(() => fs.rmSync(work, { recursive: true, force: true }))
}
