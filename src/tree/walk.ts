// The one walker: depth first, without recursion, and never through a link.

import type { Stats } from 'node:fs'
import { checkType, type Dir, type Place, type Request, resolve } from '../core/index.js'
import { hasCode, systemError } from '../errors.js'
import * as sys from '../sys/fs.js'
import { ifThere } from '../sys/io.js'
import { listAll } from '../sys/list.js'
import { Pace } from '../sys/loop.js'
import { child, paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { joinNames } from './select.js'

export interface Entry extends Place {
  /** From the root, with forward slashes. Empty for the root itself. */
  readonly relative: string
  readonly depth: number
  /** The names that were listed with it. */
  readonly siblings: readonly string[]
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
  /** A name was listed, and had gone by its turn. */
  vanished?: (relative: string) => void
  /** Called every few milliseconds, before the event loop gets its turn. */
  onRest?: () => void
  signal?: AbortSignal
}

/** A directory that is being walked. */
interface Frame {
  readonly entry: Entry
  readonly dir: Dir
  names: readonly string[]
  next: number
  /** Its path no longer leads to a directory, so its remaining names are gone. */
  moved: boolean
}

const MAX_PINS = 256

export const hasVanished = (error: unknown): boolean => hasCode(error, 'ENOENT', 'ENOTDIR')

/** Whatever directory has the name by now is entered, lest one that was renumbered or replaced go unseen. */
function open(entry: Entry): Dir {
  const { dir, name, stat } = entry
  return ifThere(() => dir.enter(entry, stat)) ?? dir.open(name)
}

class Stack implements Disposable {
  readonly #frames: Frame[] = []
  #pins = 0

  get top(): Frame | undefined {
    return this.#frames.at(-1)
  }

  *enter(entry: Entry, visitor: Visitor): Task<void> {
    try {
      const frame: Frame = { entry, dir: open(entry), names: [], next: 0, moved: false }
      this.#frames.push(frame)
      if (frame.dir.isHeld && ++this.#pins > MAX_PINS) throw systemError('EMFILE', entry.relative)
      frame.names = yield* listAll(frame.dir.at, entry.stat)
    } catch (error) {
      if (hasVanished(error)) visitor.vanished?.(entry.relative)
      else visitor.unreadable(entry, error)
    }
  }

  pop(): void {
    using dir = this.#frames.pop()?.dir
    if (dir?.isHeld) this.#pins--
  }

  /** Notes the directories that this process itself has moved, or swapped for links, while the walk rested. */
  checkMoved(): void {
    let moved = false
    for (const frame of this.#frames) {
      moved = !frame.dir.isHeld && (moved || !isStillDirectory(frame.dir.at))
      frame.moved ||= moved
    }
  }

  [Symbol.dispose](): void {
    while (this.top) this.pop()
  }
}

function isStillDirectory(at: string): boolean {
  try {
    return sys.lstatExisting(at).isDirectory()
  } catch (error) {
    return !hasVanished(error)
  }
}

/** One step through the top directory. It gives no entry for a name that is excluded or has vanished. */
function advance(stack: Stack, frame: Frame, visitor: Visitor): Entry | undefined {
  const { entry: parent, names: siblings } = frame
  const name = siblings[frame.next++]
  if (name === undefined) return void stack.pop()
  const relative = joinNames(parent.relative, name)
  if (visitor.exclude?.(relative)) return undefined
  try {
    const { dir, real, at, stat } = frame.moved ? frame.dir.vacancy(name) : frame.dir.place(name)
    if (stat)
      return { dir, name, real, at, stat, relative, depth: parent.depth + 1, siblings, enter: stat.isDirectory() }
  } catch (error) {
    // The directory can be listed but not searched, which holds for every name in it.
    if (hasCode(error, 'EACCES')) stack.pop()
    if (!hasVanished(error)) return void visitor.unreadable(parent, error)
  }
  return void visitor.vanished?.(relative)
}

/** Visits what stands at `place` and everything below it, each directory before its contents. */
export function* walk(place: Place, stat: Stats, visitor: Visitor): Task<void> {
  const { dir, name, real, at } = place
  let entry: Entry | undefined = {
    dir,
    name,
    real,
    at,
    stat,
    relative: '',
    depth: 0,
    siblings: [],
    enter: stat.isDirectory(),
  }
  using stack = new Stack()
  const pace = new Pace()
  visitor.signal?.throwIfAborted()
  for (;;) {
    const task = entry && visitor.visit(entry)
    if (task) yield* task
    if (entry?.enter) yield* stack.enter(entry, visitor)
    if (pace.due) {
      visitor.onRest?.()
      yield* pace.rest()
      visitor.signal?.throwIfAborted()
      stack.checkMoved()
    }
    const frame = stack.top
    if (!frame) return
    entry = advance(stack, frame, visitor)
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
