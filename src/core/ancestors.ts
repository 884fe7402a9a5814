// Who could interfere with the directories above a path.

import type { Stats } from 'node:fs'
import { isWindows, paths } from '../node.js'
import { type Facts, isForeign, isPlanted } from '../policy/decide.js'
import { STICKY, WORLD_WRITE } from '../policy/mode.js'
import { hasCarveOut } from '../policy/policy.js'
import { planted, worldWritable } from './refusals.js'
import { type Request, serve } from './request.js'
import { lstat, type Traced, trace } from './trace.js'

/** Refuses a path on which any account at all could have put a directory or a link of its own. */
export function refusePlanted(req: Request): Traced {
  return serve(req, () =>
    trace(req.path, req.caller, (path, stat, parent) => {
      if (stat && isPlanted(req, stat, parent)) throw planted(req.path, path, stat)
    }),
  )
}

/** Whether only the caller and root can replace `entry`, which lies in `dir`. */
export function holdsStill(caller: number, entry: Facts, dir: Facts): boolean {
  if (dir.uid !== caller && dir.uid !== 0) return false
  return !(dir.mode & 0o022) || ((dir.mode & STICKY) !== 0 && (entry.uid === caller || entry.uid === 0))
}

/** Whether only the caller and root can make this path lead elsewhere, so that it is as good as a descriptor. */
export function isSteady(path: string, caller: number): boolean {
  let steady = true
  trace(path, caller, (_, stat, parent) => {
    steady &&= stat !== undefined && holdsStill(caller, stat, parent)
  })
  return steady
}

/** Whether the same will hold for an entry that the caller makes in `dir`. */
export function isSafeParent(dir: string, caller: number): boolean {
  const { stat } = trace(dir, caller)
  return stat !== undefined && holdsStill(caller, { ...stat, uid: caller }, stat) && isSteady(dir, caller)
}

/** Past this many components, holding a directory by descriptor costs less than looking at each. */
const SHALLOW = /^(\/[^/]+){1,6}$/

/** The common case, and the cheapest to check: a short, steady path of directories with no link in it. */
export function isPlainDirectory(dir: string, caller: number): boolean {
  if (!SHALLOW.test(dir)) return false
  let parent = lstat('/') as Stats
  for (let end = 0; end !== -1; ) {
    end = dir.indexOf('/', end + 1)
    const stat = lstat(end === -1 ? dir : dir.slice(0, end))
    if (!stat?.isDirectory() || !holdsStill(caller, stat, parent)) return false
    parent = stat
  }
  return true
}

/** The directory, if any, in which any account at all could swap a part of this path. */
export function swappableIn(path: string, req: Request): string | undefined {
  let reachable = true
  let found: string | undefined
  trace(path, req.caller, (entry, stat, parent) => {
    reachable &&= (parent.mode & 0o011) !== 0
    const guarded = parent.mode & STICKY && stat && !isForeign(req, stat)
    if (reachable && parent.mode & WORLD_WRITE && !guarded) found ??= paths.dirname(entry)
  })
  return found
}

/** Where directories cannot be held, refuses to act through such a path. */
export function refuseSwappable(path: string, req: Request): void {
  const dir = isWindows || hasCarveOut(req.policy) ? undefined : swappableIn(path, req)
  if (dir) throw worldWritable(req.path, dir, 'swap it for a link')
}
