import { isSafeParent, swappableIn } from '../core/ancestors.js'
import { createPrivateDirSync } from '../core/directory.js'
import { child } from '../core/locate.js'
import { stagedName } from '../core/names.js'
import type { Request } from '../core/request.js'
import { fs, os, paths } from '../node.js'

/** A removal by path follows a directory that is swapped for a link, which root can't risk with anyone. */
function isSafeFor(req: Request, dir: string): boolean {
  return req.caller === 0 ? isSafeParent(dir, 0) : swappableIn(child(dir, stagedName()), req) === undefined
}

/** What stays is private, and an audit reports it once it is stale. */
export async function removeScratch(req: Request, path: string): Promise<void> {
  await fs.promises.rm(path, { recursive: isSafeFor(req, paths.dirname(path)), force: true }).catch(() => {})
}

/**
 * Runs `work` with an owner-only directory, for a program that creates files by path and with whatever mode it likes.
 * It lies beside the file that `req` is about or, if another account could swap it there, in the temp directory.
 */
export async function withScratch<T>(req: Request, work: (dir: string) => Promise<T>): Promise<T> {
  const beside = paths.dirname(req.path)
  const dir = child(isSafeFor(req, beside) ? beside : os().tmpdir(), stagedName())
  createPrivateDirSync(dir, { policy: { ...req.policy, owner: undefined }, secret: true })
  try {
    return await work(dir)
  } finally {
    await fs.promises.rm(dir, { recursive: true, force: true }).catch(() => {})
  }
}
