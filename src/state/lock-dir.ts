// A lock on disk is a directory beside the file, which holds one subdirectory that is named for the holder.
//
// Renaming a directory fails onto a full one, so a lock is taken whole or not at all. It is broken by renaming the
// holder's subdirectory away. That name is unique, so a slow breaker can never remove a later holder.

import type { Stats } from 'node:fs'
import { checkType, makeOwn, type Place, type Request, stagedName } from '../core/index.js'
import { hasCode } from '../errors.js'
import * as sys from '../sys/fs.js'
import { ifThere, release, SAFE_FLAGS, succeeds } from '../sys/io.js'
import { namesIn } from '../sys/list.js'
import { isSigned } from '../sys/maker.js'
import { child, isWindows, paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { removeLeftover } from './remove.js'

/** What stands in a lock. */
export interface Holder {
  /** Absent if the lock is closed to us. */
  readonly name: string | undefined
  /** The lock itself. */
  readonly stat: Stats
}

/** Who holds the lock at `place`, if anyone does. */
export function holderOf(req: Request, place: Place): Holder | undefined {
  const { stat } = place
  if (!stat) return undefined
  checkType({ ...req, path: place.real, kind: 'dir', follow: 'never' }, stat)
  try {
    const names = namesIn(place.at)
    // A stray file, such as a file manager leaves, counts only if it is all that keeps the lock from being taken.
    const name = names.find(isSigned) ?? names[0]
    return name === undefined ? undefined : { name, stat }
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined
    if (hasCode(error, 'EACCES')) return { name: undefined, stat }
    // Windows denies access to a directory that is being deleted.
    if (isWindows && hasCode(error, 'EPERM')) return undefined
    throw error
  }
}

/** When the holder last showed life. Opening it makes an NFS client ask the server instead of its cache. */
export function heartbeatOf(lock: Place, name: string): number | undefined {
  const at = child(lock.at, name)
  succeeds(() => release(sys.open(at, sys.O_RDONLY | sys.O_DIRECTORY | SAFE_FLAGS)))
  return sys.lstat(at)?.mtimeMs
}

/** Takes the lock under `name`, unless another process is quicker. */
export function takeLock(req: Request, lock: Place, name: string): boolean {
  const { dir } = lock
  const rule: Request = { ...req, kind: 'dir', secret: false, commonIn: dir.stat }
  const staged = { ...dir.vacancy(stagedName()), linked: lock.linked }
  try {
    using inner = dir.enter(staged, makeOwn(rule, staged))
    makeOwn(rule, inner.vacancy(name))
    // Windows won't rename onto an empty directory either.
    if (lock.stat) succeeds(() => sys.rmdir(lock.at))
    sys.rename(staged.at, lock.at)
    return true
  } catch (error) {
    // An NFS server may have made a rename whose reply was lost.
    if (sys.exists(child(lock.at, name))) return true
    succeeds(() => sys.rmdir(child(staged.at, name)))
    succeeds(() => sys.rmdir(staged.at))
    if (hasCode(error, 'ENOTEMPTY', 'EEXIST') || (isWindows && hasCode(error, 'EPERM') && sys.exists(lock.at)))
      return false
    throw error
  }
}

/** Deposes a holder, who may be ourselves. What it had in the lock is removed, or else left to a sweep. */
export function* breakLock(req: Request, lock: Place, name: string): Task<void> {
  const aside = lock.dir.vacancy(stagedName())
  ifThere(() => {
    using inner = lock.dir.open(lock.name)
    sys.rename(child(inner.at, name), aside.at)
  })
  succeeds(() => sys.rmdir(lock.at))
  yield* removeLeftover(req, lock.dir.place(aside.name))
}

/**
 * Moves a finished file into the holder's subdirectory, and returns its path by way of the lock. Once the holder has
 * been deposed there is no such path, so its last rename fails with ENOENT and can't land on a successor's work.
 */
export function passThroughLock(file: Place, lock: string, name: string): string {
  using outer = file.dir.open(lock)
  using inner = outer.open(name)
  sys.rename(file.at, child(inner.at, file.name))
  return paths.join(file.dir.at, lock, name, file.name)
}
