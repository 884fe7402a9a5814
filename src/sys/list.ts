// The names in a directory. They are taken in one go, since a directory that stays open can skip entries.

import type { Stats } from 'node:fs'
import { fromBytes, REPLACEMENT } from '../text.js'
import * as sys from './fs.js'
import { ifAble } from './io.js'
import { Pace } from './loop.js'
import { child } from './platform.js'
import { canWait, type Task } from './task.js'

/** Names that are not UTF-8 are rare, and reading every name as bytes is slow, so they take a second pass. */
const exact = (at: string, names: string[]): string[] =>
  names.some((name) => name.includes(REPLACEMENT)) ? sys.readdirBytes(at).map(fromBytes) : names

export const namesIn = (at: string): string[] => exact(at, sys.readdir(at))

/** The size of a directory grows with its entries. */
const LARGE_BYTES = 32 * 1024

/** The same, with a large directory left to the thread pool. */
export function* list(at: string, { size }: Stats): Task<string[]> {
  return size > LARGE_BYTES ? exact(at, yield* sys.readdirSlowly(at)) : namesIn(at)
}

/** A file system's clock moves in steps, so a change within one step of the last leaves the time as it was. */
const TICK_MS = 20

function* listWatched(at: string, stat: Stats, names: Set<string>): Task<void> {
  const changed = new Set<string>()
  const watcher = canWait() ? ifAble(() => sys.watch(at, (name) => changed.add(name))) : undefined
  try {
    for (const name of yield* list(at, stat)) names.add(name)
    // The events are queued already, and are read between two turns of the loop.
    for (let turns = 0; watcher && turns < 2; turns++) yield* new Pace().rest()
  } finally {
    watcher?.close()
  }
  for (const name of changed) if (!names.has(name) && sys.lstat(child(at, name))) names.add(name)
}

/**
 * Every name that is there throughout. On btrfs, a file that is replaced during a listing is left out of it, however
 * short that is. So a directory that has changed is listed again, while a watcher notes what is replaced.
 */
export function* listAll(at: string, before: Stats): Task<string[]> {
  const names = yield* list(at, before)
  const { mtimeMs } = sys.stat(at)
  if (mtimeMs === before.mtimeMs && Math.abs(Date.now() - mtimeMs) > TICK_MS) return names
  const all = new Set(names)
  yield* listWatched(at, before, all)
  return [...all]
}
