// Builds a tree inside a closed directory, where no other account can see or touch it, for an import or a copy.

import type { Stats } from 'node:fs'
import { CREATE_NEW, type Dir, makeOwn, type Place, type Request, reconcileOpened, verifyMode } from '../core/index.js'
import { hasCode, systemError } from '../errors.js'
import { actsForOwner } from '../policy/decide.js'
import { decideMode, isExecutable, type Kind } from '../policy/mode.js'
import { asManaged } from '../policy/policy.js'
import type { Flusher } from '../sys/flusher.js'
import * as sys from '../sys/fs.js'
import { type Closer, closer, closing, flushDirectory, release, SAFE_FLAGS, writeAll } from '../sys/io.js'
import { namesIn } from '../sys/list.js'
import { Pace } from '../sys/loop.js'
import type { Task } from '../sys/task.js'
import { nameOf, parentOf } from '../tree/patterns.js'
import { pathOf } from '../tree/walk.js'

/** Where a tree is to go, and what is known about the names there. Each takes a path from the tree's top. */
export interface Destination {
  readonly req: Request
  readonly isSecret?: (path: string) => boolean
  readonly isShared?: (path: string) => boolean
  readonly kindOf?: (path: string) => Kind
  /** Whether a link that stands at the path may be written through. */
  readonly follows?: (path: string) => boolean
  /** Called once nothing is found to be in the way. */
  readonly beforeMoving?: () => void
}

export function requestFor(
  { req, isSecret, isShared, kindOf }: Destination,
  path: string,
  type: 'file' | 'dir',
  executable = false,
): Request {
  const secret = req.secret || isSecret?.(path) === true
  const policy = !secret && isShared?.(path) ? asManaged(req.policy) : req.policy
  const kind = (type === 'dir' && kindOf?.(path)) || type
  return { ...req, path: pathOf(req.path, { relative: path }), policy, secret, kind, executable, follow: 'never' }
}

/** Gives a link its time and its owner. Root's links are trusted wherever they lead, so an account's must be its own. */
export function finishLink(req: Request, at: string, mtimeMs: number): void {
  const { uid = -1, gid = -1 } = req.policy.owner ?? {}
  if (actsForOwner(req)) sys.lchown(at, uid, gid)
  sys.touch(at, mtimeMs)
}

/** What a file is to be. */
export interface FileFacts {
  readonly mode: number
  readonly mtimeMs: number
}

export type Fill<T> = (write: (bytes: Uint8Array) => Task<void>) => Task<T>

/** The name of the tree's top in the closed directory. */
export const TOP = 'top'

export class StagedTree implements Disposable {
  readonly destination: Destination
  readonly #closed: Dir
  readonly #flusher: Flusher | undefined
  /** The directories on the way to the last entry, since the next is most often beside it. */
  readonly #open: { readonly name: string; readonly dir: Dir }[] = []
  /** The path of the last of them. The top itself has no parent. */
  #parent: string | undefined
  /** Every directory, with its time if it has one. Making entries in it changes that, so it is set last. */
  readonly directories = new Map<string, number | undefined>()
  /** Links are made last, so that nothing can be written through one. */
  readonly links = new Map<string, { readonly target: string; readonly mtimeMs: number }>()
  /** Hears of each name that comes a second time. */
  onRepeat: ((path: string) => void) | undefined
  onDirectory: ((path: string) => void) | undefined

  constructor(destination: Destination, closed: Dir, flusher: Flusher | undefined) {
    this.destination = destination
    this.#closed = closed
    this.#flusher = flusher
  }

  /** The place of a path, whose missing parents are made. One that is a file is `ENOTDIR`. */
  #place(path: string): Place {
    const parent = path ? parentOf(path) : undefined
    if (parent !== this.#parent) this.#goTo(parent)
    return this.#current.vacancy(path ? nameOf(path) : TOP)
  }

  #goTo(parent: string | undefined): void {
    const names = parent === undefined ? [] : parent ? [TOP, ...parent.split('/')] : [TOP]
    this.#parent = undefined
    let depth = 0
    while (depth < names.length && this.#open[depth]?.name === names[depth]) depth++
    this.#closeBelow(depth)
    for (; depth < names.length; depth++) {
      const place = this.#current.vacancy(names[depth] as string)
      const stat = this.#makeDirectory(names.slice(1, depth + 1).join('/'), place)
      this.#open.push({ name: place.name, dir: place.dir.enter(place, stat) })
    }
    this.#parent = parent
  }

  get #current(): Dir {
    return this.#open.at(-1)?.dir ?? this.#closed
  }

  #closeBelow(depth: number): void {
    while (this.#open.length > depth) this.#open.pop()?.dir[Symbol.dispose]()
  }

  #makeDirectory(path: string, place: Place): Stats {
    const stat = sys.lstat(place.at)
    if (stat?.isDirectory()) return stat
    if (stat) throw systemError('ENOTDIR', path)
    this.onDirectory?.(path)
    this.directories.set(path, undefined)
    return makeOwn(requestFor(this.destination, path, 'dir'), place)
  }

  directory(path: string, mtimeMs?: number): void {
    this.#makeDirectory(path, this.#place(path))
    this.directories.set(path, mtimeMs)
  }

  link(path: string, target: string, mtimeMs: number): void {
    this.#makeRoom(this.#place(path), path)
    this.links.set(path, { target, mtimeMs })
  }

  /** Of two entries with one name the later counts, as in tar, unless the earlier is a directory. */
  #makeRoom({ at, dir, name }: Place, path: string): void {
    const stat = sys.lstat(at)
    if (stat || this.links.has(path)) this.onRepeat?.(path)
    if (!stat) return
    if (stat.isDirectory()) throw systemError('EISDIR', path)
    // Here the file system takes two names for one, and a file would be lost.
    if (!namesIn(dir.at).includes(name)) throw systemError('EEXIST', path)
    sys.unlink(at)
  }

  /** Returns what `fill` does. */
  *file<T>(path: string, { mode, mtimeMs }: FileFacts, fill: Fill<T>): Task<T> {
    const req = requestFor(this.destination, path, 'file', isExecutable(mode))
    const place = this.#place(path)
    const create = () => sys.open(place.at, CREATE_NEW | SAFE_FLAGS, decideMode(req))
    let fd: number
    try {
      fd = create()
    } catch (error) {
      if (!hasCode(error, 'EEXIST', 'EISDIR')) throw error
      this.#makeRoom(place, path)
      fd = create()
    }
    if (this.links.delete(path)) this.onRepeat?.(path)
    let filled: T
    try {
      verifyMode(req, reconcileOpened(req, place, fd, 'created'))
      filled = yield* fill((bytes) => writeAll(fd, bytes))
      sys.touchOpen(fd, place.at, mtimeMs)
    } catch (error) {
      release(fd)
      throw error
    }
    if (this.#flusher) yield* this.#flusher.add(closing(fd, true, () => undefined))
    else sys.close(fd)
    return filled
  }

  /** Opens a file that is in the tree already, if there is one at this path. */
  openFile(path: string): Closer | undefined {
    if (!this.directories.has(parentOf(path))) return undefined
    const { at } = this.#place(path)
    return sys.lstat(at)?.isFile() ? closer(sys.open(at, sys.O_RDONLY | SAFE_FLAGS)) : undefined
  }

  *finish(): Task<void> {
    const pace = new Pace()
    for (const [path, { target, mtimeMs }] of this.links) {
      const { at } = this.#place(path)
      if (this.directories.has(path)) throw systemError('ENOTDIR', path)
      sys.symlink(target, at)
      finishLink(this.destination.req, at, mtimeMs)
      if (pace.due) yield* pace.rest()
    }
    for (const [path, mtimeMs] of this.directories) {
      const { at } = this.#place(path)
      if (mtimeMs !== undefined) sys.touch(at, mtimeMs)
      if (this.#flusher) yield* this.#flusher.add(flushDirectory(at))
      if (pace.due) yield* pace.rest()
    }
    if (this.#flusher) yield* this.#flusher.drain()
  }

  [Symbol.dispose](): void {
    this.#closeBelow(0)
  }
}
