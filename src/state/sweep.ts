// Clears up after processes that were killed. It removes only this library's names, and only this account's entries.

import type { Stats } from 'node:fs'
import { type Dir, type Place, type Request, resolve } from '../core/index.js'
import { userOf } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { succeeds } from '../sys/io.js'
import { list } from '../sys/list.js'
import { clock, Pace } from '../sys/loop.js'
import { isOwnName, livenessOf } from '../sys/maker.js'
import { type Task, tolerating } from '../sys/task.js'
import { breakLock, heartbeatOf, holderOf } from './lock-dir.js'
import { isAbandoned, isClaimName, isLockName, isTemporaryName, isWorkingName } from './names.js'
import { removeLeftover } from './remove.js'

function* sweepLock(req: Request, lock: Place): Task<void> {
  const name = holderOf(req, lock)?.name
  if (name === undefined) succeeds(() => sys.rmdir(lock.at))
  // A holder that merely seems absent is left to the next caller of the lock, who watches it first.
  else if (livenessOf(name) !== 'absent' && isAbandoned(name, heartbeatOf(lock, name) ?? Date.now()))
    yield* breakLock(req, lock, name)
}

function* sweepOwn(req: Request, place: Place, stat: Stats): Task<void> {
  const { dir, name } = place
  if (isLockName(name)) yield* sweepLock(req, place)
  // A waiter that is still there makes its claim again.
  else if (isClaimName(name)) yield* sweepClaim(req, dir.place(name.replace(/next$/, 'lock')), place)
  else if (isTemporaryName(name) && isAbandoned(name, stat.mtimeMs)) yield* removeLeftover(req, place)
}

function* sweepClaim(req: Request, lock: Place, claim: Place): Task<void> {
  yield* sweepEntry(req, lock)
  if (!sys.lstat(lock.at)) sys.rmdir(claim.at)
}

/** Removes an entry if it is a leftover. Failing to is no reason to fail the call that came by. */
export function* sweepEntry(req: Request, place: Place): Task<void> {
  const { stat } = place
  if (stat?.uid === req.caller || stat?.uid === userOf(req)) yield* tolerating(sweepOwn(req, place, stat))
}

/** A directory with more names than this is listed only so often that it takes a tenth of the time. */
const LARGE = 256

let lastLarge = { real: '', until: 0 }

function* sweepNames(req: Request, dir: Dir): Task<void> {
  if (dir.real === lastLarge.real && clock() < lastLarge.until) return
  const started = clock()
  const names = yield* list(dir.at, dir.stat)
  const pace = new Pace()
  for (const name of names.filter(isWorkingName)) {
    if (!isOwnName(name)) yield* sweepEntry(req, dir.place(name))
    if (pace.due) yield* pace.rest()
  }
  if (names.length > LARGE) lastLarge = { real: dir.real, until: started + 10 * (clock() - started) }
}

/** Sweeps the entries of one directory, but not what lies deeper. */
export const sweepDir = (req: Request, dir: Dir): Task<void> => tolerating(sweepNames(req, dir))

function* sweepAt(req: Request): Task<void> {
  using place = resolve(req, 'read')
  using dir = place.stat?.isDirectory() ? place.dir.enter(place, place.stat) : undefined
  if (dir) yield* sweepNames(req, dir)
}

export const sweep = (req: Request, path: string): Task<void> => tolerating(sweepAt({ ...req, path, follow: 'yes' }))
