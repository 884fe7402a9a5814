// Who could make a path lead elsewhere. Pure.

import { type Facts, isForeign, isPlanted, type Who } from './decide.js'
import { ENTER, STICKY, WORLD_WRITE } from './mode.js'

/** One entry on the way along a path. Only a root has no parent, and only a missing entry has no stat. */
export interface Step<S extends Facts = Facts> {
  readonly path: string
  readonly stat: S | undefined
  readonly parent?: Step<S>
}

/** What the entries on a path, taken together, let other accounts do to it. */
export interface Way {
  /** Only the caller and root can make the path lead elsewhere, so it is as good as a descriptor. */
  readonly steady: boolean
  /** No closed directory keeps other accounts from getting this far. */
  readonly reachable: boolean
  /** The first directory in which any account at all could swap a part of the path. */
  readonly swappableIn?: string
  /** The first entry that any account at all could have put there. */
  readonly planted?: Step
}

const START: Way = { steady: true, reachable: true }

/** Whether only the caller and root can replace `entry`, which lies in `dir`. */
export function holdsStill(caller: number, entry: Facts | undefined, dir: Facts): boolean {
  if (!entry || (dir.uid !== caller && dir.uid !== 0)) return false
  return !(dir.mode & 0o022) || ((dir.mode & STICKY) !== 0 && (entry.uid === caller || entry.uid === 0))
}

/** Judges `steps`, in the order in which they are taken, as the continuation of `from`. */
export function judgeWay(who: Who, steps: readonly Step[], from: Way = START): Way {
  let { steady, reachable, swappableIn, planted } = from
  for (const step of steps) {
    const { stat, parent } = step
    if (!parent?.stat) continue
    const { mode } = parent.stat
    steady &&= holdsStill(who.caller, stat, parent.stat)
    reachable &&= (mode & ENTER) !== 0
    const guarded = mode & STICKY && stat && !isForeign(who, stat)
    if (reachable && mode & WORLD_WRITE && !guarded) swappableIn ??= parent.path
    if (stat && isPlanted(who, stat, parent.stat)) planted ??= step
  }
  return { steady, reachable, swappableIn, planted }
}

/** The steps from the root to `end`, which leave out the links that led there. */
export function lineage<S extends Facts>(end: Step<S>): Step<S>[] {
  const steps = []
  for (let step = end; step.parent; step = step.parent) steps.push(step)
  return steps.reverse()
}

/** The step to an entry that the caller has yet to make in `dir`. */
export const ownEntryIn = ({ caller }: Who, dir: Step): Step => ({
  path: dir.path,
  stat: { mode: 0, uid: caller, gid: 0 },
  parent: dir,
})
