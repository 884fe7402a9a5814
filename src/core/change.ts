// The only file that calls chmod and chown.

import type { Stats } from 'node:fs'
import { hasCode, systemError } from '../errors.js'
import { changes, changesOwner, type Plan, permissions } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { programs } from '../sys/platform.js'
import { octal } from '../text.js'

/** A way to act on one entry that no other account can turn against another entry. */
export interface Handle {
  chmod(mode: number): void
  chown(uid: number, gid: number): void
  stat(): Stats
}

export const byDescriptor = (fd: number): Handle => ({
  chmod: (mode) => sys.fchmod(fd, mode),
  chown: (uid, gid) => sys.fchown(fd, uid, gid),
  stat: () => sys.fstat(fd),
})

export const byPath = (path: string): Handle => ({
  chmod: (mode) => sys.chmod(path, mode),
  chown: (uid, gid) => sys.chown(path, uid, gid),
  stat: () => sys.stat(path),
})

const CHMOD = '/bin/chmod'

/** For root, on a path that could be redirected: the owner's own chmod reaches only what that account could change. */
export function asOwner(path: string, { uid, gid }: Stats): Handle {
  const deny = (): never => {
    throw systemError('EPERM', path)
  }
  function chmod(mode: number): void {
    const options = { uid, gid, env: {}, stdio: 'ignore' } as const
    // Where node:fs is mocked there is no such program, and the real one would reach the real disk.
    if (
      !path.isWellFormed() ||
      !sys.exists(CHMOD) ||
      programs().spawnSync(CHMOD, [octal(mode), path], options).status !== 0
    )
      deny()
  }
  return { ...byPath(path), chmod, chown: deny }
}

/** The entry as it was read back, and why a call was turned down, if one was. */
export interface Changed {
  readonly stat: Stats
  readonly denial?: unknown
}

/** "You may not" and "not here". Anything else, such as EIO, is a fault and is thrown. */
const DENIALS = ['EPERM', 'EACCES', 'EROFS', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EINVAL']

function attempt(call: () => void): unknown {
  try {
    call()
    return undefined
  } catch (error) {
    if (hasCode(error, ...DENIALS)) return error
    throw error
  }
}

/** Whether a chmod that succeeds on `stat` must end as it did on `proof`: the same change, to a file just like it. */
const isLike = (stat: Stats, plan: Plan, { before, stat: after }: Proof): boolean =>
  stat.mode === before.mode && stat.dev === before.dev && !changesOwner(stat, before) && !changes(after, plan)

/** An entry of the same directory, as it was before a change and as it was read back. */
export interface Proof {
  readonly before: Stats
  readonly stat: Stats
}

/**
 * Makes only the calls that are needed, and reads the result back. The mode goes first, so that a new group never gets
 * the old bits. A caller that knows its file system to treat like entries alike lets one `proof` stand for them.
 */
export function change(handle: Handle, stat: Stats, plan: Plan, proof?: Proof): Changed {
  const { mode, uid = -1, gid = -1 } = plan
  const ofMode = mode === permissions(stat) ? undefined : attempt(() => handle.chmod(mode))
  const needsChown = changesOwner(stat, plan)
  const ofOwner = needsChown ? attempt(() => handle.chown(uid, gid)) : undefined
  const isProven = proof && !ofMode && !needsChown && isLike(stat, plan, proof)
  return { stat: isProven ? sys.withMode(stat, proof.stat.mode) : handle.stat(), denial: ofMode ?? ofOwner }
}
