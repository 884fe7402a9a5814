// The only file that calls chmod and chown.

import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import { fs } from '../node.js'
import { changesOwner, type Plan, permissions } from '../policy/decide.js'

/** An open descriptor, or a path that no other account can redirect. */
export type Handle = number | string | Buffer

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

/** Makes only the calls that are needed. The mode goes first, so that a new group never gets the old bits. */
export function change(handle: Handle, stat: Stats, plan: Plan): Changed {
  const { mode, uid = -1, gid = -1 } = plan
  const isFd = typeof handle === 'number'
  let denial: unknown
  if (mode !== permissions(stat)) {
    denial = attempt(() => (isFd ? fs.fchmodSync(handle, mode) : fs.chmodSync(handle, mode)))
  }
  if (changesOwner(stat, plan)) {
    const denied = attempt(() => (isFd ? fs.fchownSync(handle, uid, gid) : fs.chownSync(handle, uid, gid)))
    denial ??= denied
  }
  return { stat: isFd ? fs.fstatSync(handle) : fs.statSync(handle), denial }
}
