import type { Stats } from 'node:fs'
import { isHardLinked } from '../core/admit.js'
import { change, type Handle } from '../core/change.js'
import { canPin } from '../core/pin.js'
import { holding } from '../core/reconcile.js'
import { isSameEntry } from '../core/trace.js'
import { changes, decideExisting, type Plan } from '../policy/decide.js'
import type { Rule } from '../policy/mode.js'
import { native } from '../text.js'
import type { Entry } from './walk.js'

function planFor(rule: Rule, stat: Stats, keepOwner: boolean): Plan | undefined {
  if (!(stat.isFile() || stat.isDirectory()) || isHardLinked(stat)) return undefined
  const decided = decideExisting(rule, stat)
  // Startup sets a home to its mode, but a repair never adds a bit.
  const plan = keepOwner ? { mode: decided.mode & stat.mode } : { ...decided, mode: decided.mode & stat.mode }
  return changes(stat, plan) ? plan : undefined
}

/** Narrows one entry of a walk and updates its stat. One that can't be changed stays as it is, and so is reported. */
export function repair(entry: Entry, rule: Rule, keepOwner: boolean): void {
  const plan = planFor(rule, entry.stat, keepOwner)
  if (!plan) return
  if (entry.steady) {
    entry.stat = change(native(entry.at), entry.stat, plan).stat
  } else if (canPin()) {
    holding(entry.at, (held: Stats, handle: Handle) => {
      const again = isSameEntry(entry.stat, held) && planFor(rule, held, keepOwner)
      if (again) entry.stat = change(handle, held, again).stat
    })
  }
}
