// The one walker: depth first, without recursion, and never through a link.

import type { Stats } from 'node:fs'
import { checkType, type Dir, type Place, type Request, resolve } from '../core/index.js'
import { hasCode, systemError } from '../errors.js'
import * as sys from '../sys/fs.js'
import { isSameEntry } from '../sys/io.js'
import { list } from '../sys/list.js'
import { Pace } from '../sys/loop.js'
import { child, paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { joinNames } from './select.js'

export interface Entry extends Place {
  /** From the root, with forward slashes. Empty for the root itself. */
  readonly relative: string
  readonly depth: number
  /** A visitor that changes the entry puts the new stat here. */
  stat: Stats
  /** A visitor clears this to stay out of a directory. */
  enter: boolean
}

export interface Visitor {
  visit(entry: Entry): Task<void> | undefined
  /** `entry` is a directory whose contents could not all be seen. */
  unreadable(entry: Entry, error: unknown): void
  exclude?: (relative: string) => boolean
  /** Called every few milliseconds, before the event loop gets its turn. */
  onRest?: () => void
  signal?: AbortSignal
}

/** A directory that is being listed. */
interface Frame {
  readonly entry: Entry
  readonly dir: Dir
  readonly batches: Generator<string[], undefined>
  names: string[]
}

const MAX_PINS = 256

export const hasVanished = (error: unknown): boolean => hasCode(error, 'ENOENT', 'ENOTDIR')

class Stack {
  readonly #frames: Frame[] = []
  #pins = 0

  get top(): Frame | undefined {
    return this.#frames.at(-1)
  }

  push(entry: Entry): void {
    const dir = entry.dir.enter(entry, entry.stat)
    this.#frames.push({ entry, dir, batches: list(dir.at, entry.stat.size), names: [] })
    if (dir.isHeld && ++this.#pins > MAX_PINS) throw systemError('EMFILE', entry.relative)
  }

  pop(): void {
    const frame = this.#frames.pop()
    using dir = frame?.dir
    if (dir?.isHeld) this.#pins--
    frame?.batches.return(undefined)
  }

  /** Leaves the directories that this process itself moved while the walk rested. */
  dropMoved(): void {
    for (let frame = this.top; frame && !frame.dir.isHeld && !isStill(frame.entry); frame = this.top) this.pop()
  }
}

function isStill({ at, stat }: Entry): boolean {
  try {
    return isSameEntry(stat, sys.lstatExisting(at))
  } catch (error) {
    return !hasVanished(error)
  }
}

function refill(stack: Stack, frame: Frame, visitor: Visitor): void {
  try {
    const batch = frame.batches.next().value
    if (batch) frame.names = batch.reverse()
    else stack.pop()
  } catch (error) {
    stack.pop()
    if (!hasVanished(error)) visitor.unreadable(frame.entry, error)
  }
}

/** One step through the top directory. It gives no entry for a name that is excluded or has vanished. */
function advance(stack: Stack, frame: Frame, visitor: Visitor): Entry | undefined {
  const { entry: parent } = frame
  const name = frame.names.pop()
  if (name === undefined) return void refill(stack, frame, visitor)
  const relative = joinNames(parent.relative, name)
  if (visitor.exclude?.(relative)) return undefined
  try {
    const { dir, real, at, stat } = frame.dir.place(name)
    return stat && { dir, name, real, at, stat, relative, depth: parent.depth + 1, enter: stat.isDirectory() }
  } catch (error) {
    // The directory can be listed but not searched, which holds for every name in it.
    if (hasCode(error, 'EACCES')) stack.pop()
    if (!hasVanished(error)) visitor.unreadable(parent, error)
    return undefined
  }
}

/** Visits what stands at `place` and everything below it, each directory before its contents. */
export function* walk(place: Place, stat: Stats, visitor: Visitor): Task<void> {
  const { dir, name, real, at } = place
  let entry: Entry | undefined = { dir, name, real, at, stat, relative: '', depth: 0, enter: stat.isDirectory() }
  const stack = new Stack()
  const pace = new Pace()
  try {
    visitor.signal?.throwIfAborted()
    for (;;) {
      const task = entry && visitor.visit(entry)
      if (task) yield* task
      if (entry?.enter) enter(stack, entry, visitor)
      if (pace.due) {
        visitor.onRest?.()
        yield* pace.rest()
        visitor.signal?.throwIfAborted()
        stack.dropMoved()
      }
      const frame = stack.top
      if (!frame) return
      entry = advance(stack, frame, visitor)
    }
  } finally {
    while (stack.top) stack.pop()
  }
}

function enter(stack: Stack, entry: Entry, visitor: Visitor): void {
  try {
    stack.push(entry)
  } catch (error) {
    if (stack.top?.entry === entry) stack.pop()
    if (!hasVanished(error)) visitor.unreadable(entry, error)
  }
}

/** Runs `work` on the directory that a walk starts from, which may be a trusted link. */
export function* withRoot<T>(req: Request, work: (place: Place, stat: Stats) => Task<T>): Task<T> {
  using place = resolve({ ...req, follow: 'yes' }, 'read')
  if (!place.stat) throw systemError('ENOENT', req.path)
  checkType(req, place.stat)
  return yield* work(place, place.stat)
}

export const walkFrom = (req: Request, visitor: Visitor): Task<void> =>
  withRoot(req, (place, stat) => walk(place, stat, visitor))

/** The path of an entry under `root`, for people and for other programs. */
export const pathOf = (root: string, { relative }: Pick<Entry, 'relative'>): string =>
  relative ? child(root, paths.sep === '/' ? relative : relative.replaceAll('/', paths.sep)) : root
