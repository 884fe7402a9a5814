// What another account can really do, given the directories above an entry. Pure.

import type { Facts } from '../policy/decide.js'
import { GROUP } from '../policy/mode.js'

/** Another account can find the entry by listing, open it only by guessing its name, or not get to it at all. */
export type Exposure = 'listable' | 'by-name' | 'shielded'

const SHIELDED = 0
const BY_NAME = 1
const LISTABLE = 2
const NAMES = ['shielded', 'by-name', 'listable'] as const

/**
 * How well two accounts see into a directory: an outsider, who is in none of the groups on the way, and a member of
 * the group `gid`. Once the way has led through several groups, `member` is the best that any mix of them gives.
 */
export interface Reach {
  readonly outsider: number
  readonly member: number
  readonly gid: number | undefined
}

const SEVERAL = -1

export const OUTSIDE: Reach = { outsider: LISTABLE, member: LISTABLE, gid: undefined }

const isMixed = (reach: Reach, entry: Facts): boolean => reach.gid !== undefined && reach.gid !== entry.gid

const through = (level: number, bits: number): number =>
  bits & 1 ? Math.min(level, bits & 4 ? LISTABLE : BY_NAME) : SHIELDED

export function inside(reach: Reach, dir: Facts): Reach {
  const outsider = through(reach.outsider, dir.mode)
  if (!isMixed(reach, dir)) return { outsider, member: through(reach.member, dir.mode >> 3), gid: dir.gid }
  const best = Math.max(reach.member, reach.outsider)
  return { outsider, member: Math.max(through(best, dir.mode >> 3), through(best, dir.mode)), gid: SEVERAL }
}

/** The exposure of `bits` on an entry. A group that shares the tree on purpose does not count. */
export function exposureOf(reach: Reach, entry: Facts, bits: number, groupIntended: boolean): Exposure {
  let level = bits & 7 ? reach.outsider : SHIELDED
  if (!groupIntended && isMixed(reach, entry)) level = Math.max(reach.member, reach.outsider)
  else if (!groupIntended && bits & GROUP) level = Math.max(level, reach.member)
  return NAMES[level] ?? 'listable'
}

/** The top of a tree is reached by its name, so what matters is whether it can be listed. */
export const exposureOfRoot = (bits: number): Exposure => (bits & 0o044 ? 'listable' : 'by-name')
