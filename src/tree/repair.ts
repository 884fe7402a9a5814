import type { Stats } from 'node:fs'
import { change, type Handle } from '../core/change.js'
import { isHardLinked } from '../core/check.js'
import { isSameEntry } from '../core/dir.js'
import { canPin } from '../core/pin.js'
import { holding } from '../core/reconcile.js'
import { whyUnchanged } from '../core/refusals.js'
import { changes, changesOwner, decideExisting, type Plan, permissions } from '../policy/decide.js'
import type { Rule } from '../policy/mode.js'
import { native } from '../text.js'
import type { Entry } from './walk.js'

/** What a repair would make of an entry, if it would touch it at all. */
export function planFor(rule: Rule, stat: Stats): Plan | undefined {
  if (!(stat.isFile() || stat.isDirectory()) || isHardLinked(stat)) return undefined
  const decided = decideExisting(rule, stat)
  // Startup sets a home to its mode, but a repair never adds a bit.
  const plan = { ...decided, mode: decided.mode & stat.mode }
  return changes(stat, plan) ? plan : undefined
}

/** Narrows one entry of a walk and updates its stat. If the mode is not as planned afterwards, it returns why. */
export function repair(entry: Entry, rule: Rule, keepOwner: boolean): string | undefined {
  function apply(stat: Stats, handle: Handle): string | undefined {
    const plan = planFor(rule, stat)
    // Narrowing root's entry without handing it over would lock the owner out.
    if (!plan || (keepOwner && changesOwner(stat, plan))) return undefined
    const changed = change(handle, stat, plan)
    entry.stat = changed.stat
    return permissions(changed.stat) === plan.mode ? undefined : whyUnchanged(changed.denial)
  }
  if (entry.dir.secures(entry.stat)) return apply(entry.stat, native(entry.at))
  if (!planFor(rule, entry.stat)) return undefined
  if (!canPin()) return 'another account could swap it, so repair it as its owner'
  return holding(entry.at, (held, handle) => (isSameEntry(entry.stat, held) ? apply(held, handle) : undefined))
}
