// Removes an entry of ours with all that is in it, through no link and into no other mount.

import type { Stats } from 'node:fs'
import { byPath, change, isDue, type Place, type Request, refuseSwappable } from '../core/index.js'
import { hasCode, PrivateFsError, systemError } from '../errors.js'
import { permissions } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { ifThere } from '../sys/io.js'
import { namesIn } from '../sys/list.js'
import { Pace } from '../sys/loop.js'
import { canPin, freeing } from '../sys/pin.js'
import { isWindows } from '../sys/platform.js'
import { type Task, tolerating } from '../sys/task.js'
import { quote } from '../text.js'

function cannotHold(path: string): PrivateFsError {
  const found = `${quote(path)} lies where another account could swap it, and without /proc root can't empty it safely.`
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} Remove it as the account that owns it.`, path)
}

/** Only for a directory that is known to be no mount point. */
export function* empty(req: Request, place: Place, stat: Stats, pace = new Pace()): Task<void> {
  // The account could not empty root's directory, but it could have given it a leftover's name.
  if (req.keepsOwner && req.caller === 0 && stat.uid === 0 && place.dir.stat.uid !== 0)
    throw systemError('EPERM', place.real)
  using dir = place.dir.enter(place, stat)
  if (!canPin()) {
    // A directory that was swapped for a link would have its target emptied.
    if (!dir.way.steady && req.caller === 0 && !isWindows) throw cannotHold(place.real)
    refuseSwappable(req, dir.way)
  }
  // Some tools, such as Go, leave their directories read-only.
  if (stat.uid === req.caller && isDue(stat, { mode: permissions(stat) | 0o700 }))
    change(byPath(dir.at), stat, { mode: 0o700 })
  for (const name of ifThere(() => namesIn(dir.at)) ?? []) {
    yield* removeTree(req, dir.place(name), pace)
    if (pace.due) yield* pace.rest()
  }
}

/** Returns false if there is something in it. A mount point is EBUSY instead, which keeps us out of it. */
function removeIfEmpty(at: string): boolean {
  try {
    sys.rmdir(at)
    return true
  } catch (error) {
    if (hasCode(error, 'ENOTEMPTY', 'EEXIST')) return false
    throw error
  }
}

const MAX_PASSES = 8

export function* removeTree(req: Request, place: Place, pace = new Pace()): Task<void> {
  const { at, stat } = place
  try {
    if (!stat?.isDirectory()) return stat && freeing(at, stat.size, () => sys.unlink(at))
    // A program that is still running may add a file meanwhile.
    for (let passes = 0; passes < MAX_PASSES; passes++) {
      if (removeIfEmpty(at)) return
      yield* empty(req, place, stat, pace)
    }
    sys.rmdir(at)
  } catch (error) {
    // Another process is removing it too.
    if (!hasCode(error, 'ENOENT')) throw error
  }
}

/** The same for what another process made, which is known only by its name. Failing to is no error. */
export const removeLeftover = (req: Request, place: Place): Task<void> =>
  tolerating(removeTree({ ...req, keepsOwner: true }, place))
