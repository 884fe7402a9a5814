// Gives a finished staged file its final name.

import { hasCode, relabel } from '../errors.js'
import { fs, isWindows, paths } from '../node.js'
import { quote } from '../text.js'
import type { Place } from './dir.js'
import { copy, discard, fsync, rename, sleep } from './io.js'
import { CREATE_NEW, DESCRIPTOR, OVERWRITE, openAt } from './open.js'
import type { Outcome } from './outcome.js'
import { release } from './pin.js'
import type { Request } from './request.js'
import type { Task } from './task.js'

/** A complete file beside its target. */
export interface Staged {
  readonly place: Place
  readonly durable: boolean
  /** Cleared once the file is gone, or must stay. */
  disposable: boolean
}

const WINDOWS_RETRIES = 10

/** Closes a file that we wrote. NFS reports a failed write only here. */
export function* finishing(fd: number, durable: boolean, fill: Task<void>): Task<void> {
  try {
    yield* fill
    if (durable) yield* fsync(fd)
  } catch (error) {
    release(fd)
    throw error
  }
  fs.closeSync(fd)
}

/** For the file systems where no name can be swapped. It is not atomic. */
function* copyInPlace(req: Request, staged: Staged, target: Place, flags: number): Task<Outcome | undefined> {
  const from = yield* openAt(req, { ...staged.place, stat: fs.lstatSync(staged.place.at) }, 0, DESCRIPTOR)
  try {
    const { file, outcome } = yield* openAt(req, target, flags, DESCRIPTOR)
    try {
      yield* finishing(file, staged.durable, copy(from.file, file))
    } catch (error) {
      if (!target.stat) yield* discard(target.at)
      throw error
    }
    return outcome
  } finally {
    release(from.file)
  }
}

/** Windows refuses to rename over a file for as long as a scanner or a reader has it open. */
function* renamePatiently(from: string, to: string): Task<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return yield* rename(from, to)
    } catch (error) {
      if (!isWindows || attempt > WINDOWS_RETRIES || !hasCode(error, 'EPERM', 'EACCES', 'EBUSY')) throw error
      yield* sleep(attempt * 20)
    }
  }
}

/** Replaces the target. Returns an outcome only if the target was a mount point and had to be rewritten in place. */
export function* replace(req: Request, staged: Staged, target: Place): Task<Outcome | undefined> {
  try {
    yield* renamePatiently(staged.place.at, target.at)
    staged.disposable = false
    return undefined
  } catch (error) {
    if (isWindows || !target.stat || !hasCode(error, 'EBUSY')) throw error
  }
  try {
    return yield* copyInPlace(req, staged, target, OVERWRITE)
  } catch (error) {
    staged.disposable = false
    const failure = relabel(error, req.path) as Error
    const copyPath = paths.join(target.real, '..', paths.basename(staged.place.at))
    failure.message += ` (a mount point, which is rewritten in place). The new contents are in ${quote(copyPath)}`
    throw failure
  }
}

/** Takes the target's name only if it is free: unlike rename, link fails with EEXIST. */
export function* commitNew(req: Request, staged: Staged, target: Place): Task<void> {
  try {
    fs.linkSync(staged.place.at, target.at)
  } catch (error) {
    // FAT and some network file systems have no hard links.
    if (!hasCode(error, 'EPERM', 'EACCES', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EISDIR')) throw error
    yield* copyInPlace(req, staged, target, CREATE_NEW)
  }
}

/** Makes the new name survive a power cut. Windows, some file systems and a directory we may not read cannot. */
export function* syncDirectory(place: Place): Task<void> {
  if (isWindows) return
  let fd: number | undefined
  try {
    fd = fs.openSync(place.dir.at, fs.constants.O_RDONLY | fs.constants.O_DIRECTORY)
    yield* fsync(fd)
  } catch (error) {
    if (!hasCode(error, 'EACCES', 'EINVAL', 'ENOTSUP', 'EOPNOTSUPP')) throw error
  } finally {
    release(fd)
  }
}
