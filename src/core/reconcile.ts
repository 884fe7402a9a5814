// Brings one entry to its policy: check, decide, change, read back. Every call, a tree repair and startup come here.

import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import { readOptions } from '../options.js'
import {
  changes,
  changesOwner,
  decideCreated,
  decideExisting,
  differs,
  isForeign,
  type Plan,
  permissions,
  type Reason,
  type Use,
} from '../policy/decide.js'
import { GROUP_AND_OTHER, isExcused } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { closer, SAFE_FLAGS } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { canPin, pinEntry, pinnedPath } from '../sys/pin.js'
import { isWindows } from '../sys/platform.js'
import { asOwner, byDescriptor, byPath, type Changed, change, type Handle, type Proof } from './change.js'
import { checkChange, checkCreated, checkEntry } from './check.js'
import type { Place } from './dir.js'
import { afterWrites } from './order.js'
import { cannotProtect } from './refusals.js'
import { OPTIONS, type Options, type PathLike, type Request, request, serve } from './request.js'
import { refuseSwappable, resolve } from './resolve.js'

/** What became of an entry's mode and owner. It does not speak of contents: a write that returns has written. */
export interface Outcome {
  /** The absolute path. */
  path: string
  action: 'created' | 'changed' | 'unchanged' | 'skipped' | 'missing'
  /** The permission bits, as read back. */
  mode?: number
  /** The permission bits of an entry that was there before. */
  previousMode?: number
  /** Why the entry was skipped. */
  reason?: Reason
}

/** What was meant to happen to an entry, and what did. */
export interface Reconciled extends Changed {
  /** What had the name before the call, if anything did. */
  readonly before: Stats | undefined
  readonly plan: Plan
}

export const isDue = (stat: Stats, plan: Plan): boolean => !isWindows && changes(stat, plan)

/** Throws if the entry is more open than it was meant to be, unless a carve-out excuses that. */
export function verifyMode(req: Request, { before, plan, stat, denial }: Reconciled): Outcome {
  const { path } = req
  if (isWindows) return { path, action: 'skipped', reason: 'unsupported-platform' }
  const mode = permissions(stat)
  if (mode & ~plan.mode & GROUP_AND_OTHER && !isExcused(req)) throw cannotProtect(path, stat, req, denial)

  const outcome: Outcome = { path, action: 'created', mode }
  if (before) {
    outcome.previousMode = permissions(before)
    outcome.action = differs(before, stat) ? 'changed' : 'unchanged'
  }
  if ((mode ^ plan.mode) & GROUP_AND_OTHER) return { ...outcome, action: 'skipped', reason: 'chmod-failed' }
  const reason = plan.reason ?? (changesOwner(stat, plan) ? 'chown-failed' : undefined)
  return reason && outcome.action === 'unchanged' ? { ...outcome, action: 'skipped', reason } : outcome
}

/** Checks an entry and says what it should become. It changes nothing. */
function planFor(req: Request, place: Place, stat: Stats, use: Use | 'created'): Reconciled {
  if (use !== 'created') {
    checkEntry(req, place, stat, use)
    return { before: stat, plan: decideExisting(req, stat), stat }
  }
  checkCreated(req, place, stat)
  return { before: undefined, plan: isForeign(req, stat) ? decideExisting(req, stat) : decideCreated(req, stat), stat }
}

function carryOut(req: Request, place: Place, planned: Reconciled, handle: Handle, proof?: Proof): Reconciled {
  const { before, plan } = planned
  if (!isDue(planned.stat, plan)) return planned
  if (before) checkChange(req, place, before, plan)
  const { stat, denial } = change(handle, planned.stat, plan, proof)
  return { before, plan, stat, denial }
}

/** For an entry that is open. It is judged as the descriptor shows it, whatever has its name by now. */
export const reconcileOpened = (req: Request, place: Place, fd: number, use: Use | 'created'): Reconciled =>
  carryOut(req, place, planFor(req, place, sys.fstat(fd), use), byDescriptor(fd))

/** For an entry that is not open. A file is never opened: closing it would drop this process's locks on it. */
export function reconcileInPlace(
  req: Request,
  place: Place,
  stat: Stats,
  use: Use | 'created',
  proof?: Proof,
): Reconciled {
  const planned = planFor(req, place, stat, use)
  if (!isDue(stat, planned.plan)) return planned
  if (place.dir.secures(stat)) return carryOut(req, place, planned, byPath(place.at), proof)
  if (canPin()) {
    using pin = closer(pinEntry(place.at))
    return carryOut(req, place, planFor(req, place, sys.fstat(pin.fd), use), byPath(pinnedPath(pin.fd)))
  }
  refuseSwappable(req, place.dir.wayTo({ ...place, stat }))
  // A chmod by path follows whatever link has been swapped in, which root can least afford.
  if (stat.isFile()) return carryOut(req, place, planned, req.caller ? byPath(place.at) : asOwner(place.at, stat))
  using dir = closer(sys.open(place.at, sys.O_RDONLY | sys.O_DIRECTORY | SAFE_FLAGS))
  return reconcileOpened(req, place, dir.fd, use)
}

/** Gives nothing if there is no such entry. */
export function reconcileIfThere(req: Request, use: Use = 'reconcile'): Reconciled | undefined {
  try {
    using place = resolve(req, 'read')
    return place.stat && reconcileInPlace(req, place, place.stat, use)
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined
    throw error
  }
}

export function reconcilePath(req: Request, use?: Use): Outcome {
  const reconciled = reconcileIfThere(req, use)
  return reconciled ? verifyMode(req, reconciled) : { path: req.path, action: 'missing' }
}

/** The synchronous form of `reconcileDir`. */
export function reconcileDirSync(path: PathLike, options?: Options): Outcome {
  return serve(request(path, 'dir', readOptions(options, OPTIONS)), reconcilePath)
}

/** Narrows an existing directory, but not its contents, to the policy. An absent one is the outcome `missing`. */
export function reconcileDir(path: PathLike, options?: Options): Promise<Outcome> {
  return promised(() => reconcileDirSync(path, options))
}

/** The synchronous form of `reconcileFile`. */
export function reconcileFileSync(path: PathLike, options?: Options): Outcome {
  return serve(request(path, 'file', readOptions(options, OPTIONS)), reconcilePath)
}

/** Narrows an existing file to the policy. It never opens the file for I/O, so it is safe on a live SQLite database. */
export function reconcileFile(path: PathLike, options?: Options): Promise<Outcome> {
  return promised(() => {
    const req = request(path, 'file', readOptions(options, OPTIONS))
    return afterWrites(req, () => serve(req, reconcilePath))
  })
}
