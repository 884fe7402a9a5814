import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import { fs } from '../node.js'
import type { Use } from '../policy/decide.js'
import type { Place } from './dir.js'
import { SAFE_FLAGS } from './io.js'
import { isSqliteName } from './names.js'
import { type Outcome, reconcileEntry } from './outcome.js'
import { canPin, pinEntry, pinnedPath, release } from './pin.js'
import { unpinnable } from './refusals.js'
import { type Options, type PathLike, type Request, request, serve } from './request.js'
import { refuseSwappable, resolve } from './resolve.js'

/** Runs `work` on an entry that is held but not open: closing an open database would drop SQLite's locks. */
export function holding<T>(at: string, work: (stat: Stats, handle: string) => T): T {
  const pin = pinEntry(at)
  try {
    return work(fs.fstatSync(pin), pinnedPath(pin))
  } finally {
    release(pin)
  }
}

/** Brings the entry at `place` to its policy without opening it. */
export function reconcileInPlace(req: Request, place: Place, stat: Stats, use: Use | 'created'): Outcome {
  const outcome = reconcileEntry(req, place, stat, use)
  if (outcome) return outcome
  if (canPin()) return holding(place.at, (held, handle) => reconcileEntry(req, place, held, use, handle))
  refuseSwappable(req, place.dir.wayTo({ ...place, stat }))
  const directory = stat.isDirectory()
  if (place.dir.secures(stat) || (req.caller !== 0 && !directory))
    return reconcileEntry(req, place, stat, use, place.at)
  // A chmod by path follows whatever link has been swapped in, which root can least afford. So the entry is opened,
  // unless that could drop a database's locks.
  if (!directory && (req.kind === 'database' || req.ceiling !== undefined || isSqliteName(place.real)))
    throw unpinnable(req.path)
  const fd = fs.openSync(place.at, fs.constants.O_RDONLY | SAFE_FLAGS)
  try {
    return reconcileEntry(req, place, fs.fstatSync(fd), use, fd)
  } finally {
    release(fd)
  }
}

export function reconcilePath(req: Request, use: Use = 'reconcile'): Outcome {
  try {
    using place = resolve(req, 'read')
    if (place.stat) return reconcileInPlace(req, place, place.stat, use)
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error
  }
  return { path: req.path, action: 'missing' }
}

/** The synchronous form of `reconcileDir`. */
export function reconcileDirSync(path: PathLike, options?: Options): Outcome {
  return serve(request(path, 'dir', options), reconcilePath)
}

/** Narrows an existing directory, but not its contents, to the policy. An absent one is the outcome `missing`. */
export async function reconcileDir(path: PathLike, options?: Options): Promise<Outcome> {
  return reconcileDirSync(path, options)
}

/** The synchronous form of `reconcileFile`. */
export function reconcileFileSync(path: PathLike, options?: Options): Outcome {
  return serve(request(path, 'file', options), reconcilePath)
}

/** Narrows an existing file to the policy. It never opens the file for I/O, so it is safe on a live SQLite database. */
export async function reconcileFile(path: PathLike, options?: Options): Promise<Outcome> {
  return reconcileFileSync(path, options)
}
