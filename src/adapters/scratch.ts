import { createPrivateDirSync } from '../core/directory.js'
import { child } from '../core/locate.js'
import { stagedName } from '../core/names.js'
import { fs } from '../node.js'
import type { Policy } from '../policy/policy.js'

export const removeTree = (path: string): Promise<void> => fs.promises.rm(path, { recursive: true, force: true })

/** Runs `work` with an owner-only directory in `parent`, for a program that creates files with whatever mode it likes. */
export async function withScratch<T>(parent: string, policy: Policy, work: (dir: string) => Promise<T>): Promise<T> {
  const dir = child(parent, stagedName())
  createPrivateDirSync(dir, { policy, secret: true })
  try {
    return await work(dir)
  } finally {
    // What stays is private, and an audit reports it once it is stale.
    await removeTree(dir).catch(() => {})
  }
}
