import { createPrivateDirSync, type Request, stagedName, wayInto } from '../core/index.js'
import { actsForOwner } from '../policy/decide.js'
import { hasCarveOut, withoutOwner } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { canPin, pinEntry, pinnedPath } from '../sys/pin.js'
import { child, os, paths } from '../sys/platform.js'

/** Removes a staged file, or a staged directory of ours. That is held meanwhile, lest a swapped-in link be emptied. */
export async function removeStaged({ caller }: Request, path: string): Promise<void> {
  let pin: number | undefined
  try {
    pin = canPin() ? pinEntry(path) : undefined
    const stat = pin === undefined ? sys.lstatExisting(path) : sys.fstat(pin)
    if (!stat.isDirectory()) return await sys.unlinkLater(path)
    if (caller === 0 && stat.uid !== 0) return
    const dir = pin === undefined ? path : pinnedPath(pin)
    for (const name of sys.readdir<string>(dir, 'utf8')) await sys.removeLater(child(dir, name), true)
    sys.rmdir(path)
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
