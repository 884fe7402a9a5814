// The one staging mechanism: a private file that is filled beside its target, and only then takes the target's name.

import { hasCode, relabel } from '../errors.js'
import { groupMatters, permissions } from '../policy/decide.js'
import { decideMode } from '../policy/mode.js'
import { withoutOwner } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import {
  closer,
  closing,
  copy,
  discard,
  flushDirectory,
  NO_HARD_LINKS,
  patiently,
  release,
  SAFE_FLAGS,
  writeAll,
  writeAllNow,
} from '../sys/io.js'
import { mountTest } from '../sys/mounts.js'
import { freeing } from '../sys/pin.js'
import { child, isWindows, os, paths } from '../sys/platform.js'
import { runSync, type Task } from '../sys/task.js'
import { lookAfter } from '../sys/upkeep.js'
import { quote } from '../text.js'
import { checkCreated, checkCreation } from './check.js'
import type { Place } from './dir.js'
import { rescueName, stagedName } from './names.js'
import { CREATE_NEW, DESCRIPTOR, openAt } from './open.js'
import type { Turn } from './order.js'
import { type Outcome, type Reconciled, reconcileOpened, verifyMode } from './reconcile.js'
import { keepsChanging } from './refusals.js'
import { Replacement } from './replacement.js'
import { type Request, request, serve } from './request.js'
import { type Resolved, resolve } from './resolve.js'

/** How a file is staged. */
export interface Staging {
  /** Flush the contents before they take the name. */
  readonly fsync: boolean
  /** Whether it will take the place of what has the name now, with `commit`, or needs a free name, with `commitNew`. */
  readonly overwrite: boolean
  readonly signal?: AbortSignal
  /** The file is dropped if a later write has landed first. */
  readonly turn?: Turn
  /** Moves the finished file, and returns the path from which it is renamed onto the target. */
  readonly relay?: (file: Place) => string
}

export class PendingFile implements Disposable {
  readonly #req: Request
  readonly #target: Place
  readonly #staging: Staging
  readonly #replacement: Replacement | undefined
  #staged: Place
  /** Where the file is staged if the target is a mount point in a directory that we can't write. */
  #elsewhere: Resolved | undefined
  #fd: number | undefined
  #flushed = false
  /** The staged name is ours to remove. */
  #removable = false
  #forget: (() => void) | undefined
  #outcome: Outcome | undefined

  /** Checks that the target may be made or replaced. Nothing is made before `create`. */
  constructor(req: Request, target: Place, staging: Staging) {
    this.#req = req
    this.#target = target
    this.#staging = staging
    this.#staged = target.dir.vacancy(stagedName())
    if (staging.overwrite && target.stat) this.#replacement = new Replacement(req, target, target.stat)
    else checkCreation(req, target)
  }

  /** What the file's mode and owner are, once it has been created. */
  get outcome(): Outcome {
    return this.#outcome as Outcome
  }

  /** A replacement is owner-only at first, since its group may not be the old file's yet. */
  get #creation(): Request {
    return this.#replacement ? { ...this.#req, replaces: true } : this.#req
  }

  /** Creates the staged file, empty and with the access that it will keep. */
  *create(): Task<void> {
    let created: Reconciled
    try {
      created = this.#open(this.#creation)
    } catch (error) {
      return this.#stageElsewhere(error)
    }
    if (this.#replacement)
      this.#outcome = yield* this.#replacement.copyAccess(this.#fd as number, created.stat, this.#staging.signal)
  }

  #own(): void {
    this.#removable = true
    this.#forget ??= lookAfter({ touch: () => sys.touch(this.#staged.at), remove: () => this.#remove() })
  }

  #remove(): void {
    if (this.#removable) discard(this.#staged.at)
    this.#removable = false
  }

  #open(req: Request): Reconciled {
    checkCreation(req, this.#staged)
    this.#fd = sys.open(this.#staged.at, CREATE_NEW | SAFE_FLAGS, decideMode(req))
    this.#own()
    const created = reconcileOpened(req, this.#staged, this.#fd, 'created')
    this.#outcome = verifyMode(req, created)
    return created
  }

  /** A mount point is rewritten in place anyway, so its copy can just as well lie in the temp directory. */
  #stageElsewhere(error: unknown): void {
    const { dir, name } = this.#target
    const old = this.#fd === undefined && hasCode(error, 'EACCES', 'EROFS') ? this.#replacement?.old : undefined
    if (!old || !mountTest(dir.real, dir.stat)(name, old)) throw error
    const options = { policy: withoutOwner(this.#req.policy), secret: true }
    const req = request(child(os().tmpdir(), stagedName()), 'file', options)
    this.#staged = this.#elsewhere = serve(req, () => resolve(req, 'change'))
    serve(req, () => this.#open(req))
  }

  /** Has another library create the staged file with `bytes` in it, then checks it and writes what is missing. */
  *createWith(bytes: Uint8Array, make: (path: string, mode: number) => Task<void>): Task<void> {
    const { at } = this.#staged
    const old = this.#replacement?.old
    // Where neither the group nor an ACL makes a difference, the old mode can be given at once, which needs no chmod.
    const atOnce = old && !groupMatters(old.mode) && !(yield* this.#replacement.involvesAcl())
    this.#own()
    try {
      yield* make(at, atOnce ? (old.mode & 0o777) | 0o600 : decideMode(this.#creation))
    } catch (error) {
      this.#stageElsewhere(error)
      return yield* this.write(bytes)
    }
    const short = sys.lstatExisting(at).size < bytes.length
    this.#fd = sys.open(at, (short ? sys.O_WRONLY | sys.O_APPEND : sys.O_RDONLY) | SAFE_FLAGS)
    this.#flushed = true
    const stat = sys.fstat(this.#fd)
    checkCreated(this.#req, this.#staged, stat)
    if (stat.nlink > 1) throw keepsChanging(this.#req.path)
    if (short) yield* this.write(bytes.subarray(stat.size))
    this.#outcome = this.#replacement
      ? yield* this.#replacement.copyAccess(this.#fd, stat, this.#staging.signal)
      : verifyMode(this.#req, { before: undefined, plan: { mode: permissions(stat) }, stat })
  }

  write(bytes: Uint8Array): Task<void> {
    this.#flushed = false
    return writeAll(this.#fd as number, bytes)
  }

  /** The same, inline in both forms. */
  writeNow(bytes: Uint8Array): void {
    this.#flushed = false
    writeAllNow(this.#fd as number, bytes)
  }

  /** Takes the target's name, from whatever has it. */
  *commit(): Task<Outcome> {
    yield* this.#close()
    const { relay } = this.#staging
    if (relay) this.#staged = { ...this.#staged, at: relay(this.#staged) }
    const land = () => this.#land(this.#target, () => this.#replace())
    return isWindows ? yield* patiently(land) : land()
  }

  /** Takes a name in the target's directory only if it is free. After `EEXIST`, another may be tried. */
  *commitNew(name = this.#target.name): Task<Outcome> {
    yield* this.#close()
    const place = this.#target.dir.vacancy(name)
    const path = name === this.#target.name ? this.#req.path : paths.join(this.#req.path, '..', name)
    const outcome = { ...this.outcome, path }
    try {
      this.#land(place, () => {
        // Unlike rename, link fails if the name is taken.
        sys.link(this.#staged.at, place.at)
        return outcome
      })
    } catch (error) {
      if (!hasCode(error, ...NO_HARD_LINKS)) throw error
      yield* this.#copyTo(place, CREATE_NEW, () => discard(place.at))
    }
    this[Symbol.dispose]()
    return outcome
  }

  *#close(): Task<void> {
    const fd = this.#fd
    if (fd === undefined) return
    if (this.#staging.fsync && !this.#flushed) yield* sys.fsync(fd)
    const appendix = this.#staging.turn?.appendix ?? []
    if (appendix.length > 0) {
      const end = sys.open(this.#staged.at, sys.O_WRONLY | sys.O_APPEND | SAFE_FLAGS)
      runSync(
        closing(end, this.#staging.fsync, () => writeAll(end, Buffer.concat(appendix))),
        this.#req.path,
      )
    }
    this.#fd = undefined
    // NFS reports a failed write only here.
    sys.close(fd)
  }

  /** Runs `takeName` unless it is too late. Both happen inline, so that no Sync write can come between them. */
  #land(place: Place, takeName: () => Outcome): Outcome {
    const { signal, turn } = this.#staging
    if (turn?.superseded) return { ...turn.superseded, path: this.#req.path }
    signal?.throwIfAborted()
    const outcome = takeName()
    turn?.landed(place, outcome)
    return outcome
  }

  #replace(): Outcome {
    const { at, stat } = this.#target
    if (this.#elsewhere) return this.#rewriteMount()
    try {
      freeing(at, stat?.size ?? 0, () => sys.rename(this.#staged.at, at))
    } catch (error) {
      if (stat && !isWindows && hasCode(error, 'EBUSY')) return this.#rewriteMount()
      throw error
    }
    this.#removable = false
    return this.outcome
  }

  /** A mount point can't be renamed over. From the truncation on, the staged file is the only whole copy. */
  #rewriteMount(): Outcome {
    const rescue = this.#staged.dir.vacancy(rescueName())
    sys.rename(this.#staged.at, rescue.at)
    this.#staged = rescue
    if (this.#staging.fsync) runSync(flushDirectory(rescue.dir.at), this.#req.path)
    const keepCopy = (error: unknown) => {
      this.#removable = false
      const failure = relabel(error, this.#req.path) as Error
      failure.message += ` (a mount point, which is rewritten in place). The new contents are in ${quote(rescue.real)}`
    }
    return runSync(this.#copyTo(this.#target, sys.O_WRONLY | sys.O_TRUNC, keepCopy), this.#req.path)
  }

  /** For where no name can be swapped. It is not atomic, so `onDamage` hears of a failure half-way. */
  *#copyTo(place: Place, flags: number, onDamage: (error: unknown) => void): Task<Outcome> {
    const staged = this.#staged.dir.place(this.#staged.name)
    using from = closer((yield* openAt(this.#req, staged, sys.O_RDONLY, DESCRIPTOR)).file)
    const { file, outcome } = yield* openAt(this.#req, place, flags, DESCRIPTOR)
    try {
      yield* closing(file, this.#staging.fsync, () => copy(from.fd, (bytes) => writeAll(file, bytes)))
    } catch (error) {
      onDamage(error)
      throw error
    }
    return outcome as Outcome
  }

  /** Removes the staged file. After a commit there is none. */
  [Symbol.dispose](): void {
    release(this.#fd)
    this.#fd = undefined
    this.#remove()
    this.#forget?.()
    this.#replacement?.[Symbol.dispose]()
    this.#elsewhere?.[Symbol.dispose]()
  }
}
