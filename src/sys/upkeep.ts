// Looks after what this thread has on disk for the time being: it shows signs of life there, and clears up at exit.

import { succeeds } from './io.js'
import { timers } from './platform.js'

export interface Belonging {
  /** Tells a process that can't check on us that we are still here. */
  touch(): void
  remove(): void
}

/** By how many milliseconds lie between touches. */
const groups = new Map<number, Set<Belonging>>()

let clearsUp = false

function clearUp(): void {
  for (const group of groups.values()) for (const each of group) succeeds(() => each.remove())
}

/** The timer keeps no process alive, and no test runner's fake timers count it. */
async function keepTouching(group: Set<Belonging>, everyMs: number): Promise<void> {
  do {
    await timers().setTimeout(everyMs, undefined, { ref: false })
    for (const each of group) succeeds(() => each.touch())
  } while (group.size > 0)
  groups.delete(everyMs)
}

/** Returns the function to call once the belonging is gone. No signal is handled: after a kill, a sweep clears up. */
export function lookAfter(belonging: Belonging, everyMs = 60_000): () => void {
  if (!clearsUp) process.on('exit', clearUp)
  clearsUp = true
  const group = groups.get(everyMs) ?? new Set()
  group.add(belonging)
  if (!groups.has(everyMs)) {
    groups.set(everyMs, group)
    void keepTouching(group, everyMs)
  }
  return () => void group.delete(belonging)
}
