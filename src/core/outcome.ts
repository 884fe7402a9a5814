// Decides, changes, reads back, and says what came of it.

import type { Stats } from 'node:fs'
import { isWindows } from '../node.js'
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
import { type Changed, change, type Handle } from './change.js'
import { checkChange, checkCreated, checkEntry } from './check.js'
import type { Place } from './dir.js'
import { cannotProtect } from './refusals.js'
import type { Request } from './request.js'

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

/** `before` is what had the name before the call, if anything did. */
export function verifyMode(req: Request, before: Stats | undefined, plan: Plan, { stat, denial }: Changed): Outcome {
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

const needs = (stat: Stats, plan: Plan): boolean => !isWindows && changes(stat, plan)

/**
 * Brings an entry to its policy. Without a `handle` it changes nothing, and returns nothing if a change is due: the
 * common entry, which is already right, is then never opened.
 */
export function reconcileEntry(req: Request, place: Place, stat: Stats, use: Use | 'created', handle: Handle): Outcome
export function reconcileEntry(req: Request, place: Place, stat: Stats, use: Use | 'created'): Outcome | undefined
export function reconcileEntry(req: Request, place: Place, stat: Stats, use: Use | 'created', handle?: Handle) {
  const created = use === 'created'
  if (created) checkCreated(req, place, stat)
  else checkEntry(req, place, stat, use)
  const plan = created && !isForeign(req, stat) ? decideCreated(req, stat) : decideExisting(req, stat)
  const before = created ? undefined : stat
  if (!needs(stat, plan)) return verifyMode(req, before, plan, { stat })
  if (handle === undefined) return undefined
  if (!created) checkChange(req, place, stat)
  return verifyMode(req, before, plan, change(handle, stat, plan))
}
