import { child } from '../core/dir.js'
import { createPrivateDirSync } from '../core/directory.js'
import { stagedName } from '../core/names.js'
import { canPin, pinEntry, pinnedPath, release } from '../core/pin.js'
import type { Request } from '../core/request.js'
import { wayInto } from '../core/resolve.js'
import { fs, os, paths } from '../node.js'
import { actsForOwner } from '../policy/decide.js'
import { hasCarveOut, withoutOwner } from '../policy/policy.js'

/** Removes a staged file, or a staged directory of ours. That is held meanwhile, lest a swapped-in link be emptied. */
export async function removeStaged({ caller }: Request, path: string): Promise<void> {
  let pin: number | undefined
  try {
    pin = canPin() ? pinEntry(path) : undefined
    const stat = pin === undefined ? fs.lstatSync(path) : fs.fstatSync(pin)
    if (!stat.isDirectory()) return await fs.promises.unlink(path)
    if (caller === 0 && stat.uid !== 0) return
    const dir = pin === undefined ? path : pinnedPath(pin)
    for (const name of fs.readdirSync(dir)) await fs.promises.rm(child(dir, name), { recursive: true, force: true })
    fs.rmdirSync(path)
  } catch {
    // What stays is private, and an audit reports it once it is stale.
  } finally {
    release(pin)
  }
}

/** Whether no account that we distrust could swap an entry of `dir`. */
function isSafeFor(req: Request, dir: string): boolean {
  const way = wayInto(dir, req)
  return actsForOwner(req) ? way.steady : hasCarveOut(req.policy) || !way.swappableIn
}

/**
 * Runs `work` with an owner-only directory, for a program that creates files by path and with whatever mode it likes.
 * It lies beside the file that `req` is about or, if another account could swap it there, in the temp directory.
 */
export async function withScratch<T>(req: Request, work: (dir: string) => Promise<T>): Promise<T> {
  const beside = paths.dirname(req.path)
  const dir = child(isSafeFor(req, beside) ? beside : os().tmpdir(), stagedName())
  createPrivateDirSync(dir, { policy: withoutOwner(req.policy), secret: true })
  try {
    return await work(dir)
  } finally {
    await removeStaged(req, dir)
  }
}
