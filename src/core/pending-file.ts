// The one staging mechanism: a private file that is filled beside its target, and only then takes the target's name.

import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import { decideReplacement, differs, groupMatters, type Plan, permissions } from '../policy/decide.js'
import { decideMode } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { closer, closing, copy, discard, patiently, release, SAFE_FLAGS, writeAll } from '../sys/io.js'
import { renameOver } from '../sys/pin.js'
import { isWindows, paths } from '../sys/platform.js'
import { runSync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { byDescriptor, type Changed, change } from './change.js'
import { checkCreated, checkEntry, refuseProtected } from './check.js'
import type { Place } from './dir.js'
import { stagedName } from './names.js'
import { CREATE_NEW, DESCRIPTOR, OVERWRITE, openAt } from './open.js'
import type { Turn } from './order.js'
import { isDue, type Outcome, verifyMode } from './reconcile.js'
import { cannotKeepGroup, keepsChanging } from './refusals.js'
import type { Request } from './request.js'

/** How a file is staged. */
export interface Staging {
  /** Flush the contents before they take the name. */
  readonly fsync: boolean
  /** Whether it will take the place of what has the name now, with `commit`, or needs a free name, with `commitNew`. */
  readonly overwrite: boolean
  readonly signal?: AbortSignal
  /** The file is dropped if a later write has landed first. */
  readonly turn?: Turn
}

/** The file that is being replaced, and the access that its successor must have. */
interface Succession {
  readonly old: Stats
  readonly plan: Plan
}

export class PendingFile implements Disposable {
  readonly #req: Request
  readonly #target: Place
  readonly #staging: Staging
  readonly #succession: Succession | undefined
  readonly #staged: Place
  #fd: number | undefined
  #flushed = false
  /** The staged name is ours to remove. */
  #removable = false
  #outcome: Outcome | undefined

  /** Checks that the target may be replaced. Nothing is made before `create`. */
  constructor(req: Request, target: Place, staging: Staging) {
    this.#req = req
    this.#target = target
    this.#staging = staging
    this.#staged = { ...target.dir.vacancy(stagedName()), linked: target.linked }
    const old = staging.overwrite ? target.stat : undefined
    if (!old) return
    checkEntry(req, target, old, 'replace')
    const plan = decideReplacement(req, old, () => target.dir.stat)
    if (isDue(old, plan)) refuseProtected(req, target.real, old)
    this.#succession = { old, plan }
  }

  /** What the file's mode and owner are, once it has been created. */
  get outcome(): Outcome {
    return this.#outcome as Outcome
  }

  /** A replacement is owner-only at first, since its group may not be the old file's yet. */
  get #creation(): Request {
    return this.#succession ? { ...this.#req, replaces: true } : this.#req
  }

  /** Creates the staged file, empty and with the access that it will keep. */
  *create(): Task<void> {
    const { file, stat, outcome } = yield* openAt(this.#creation, this.#staged, CREATE_NEW, DESCRIPTOR)
    this.#fd = file
    this.#removable = true
    this.#outcome = outcome
    this.#copyAccess(file, stat)
  }

  /** Has another library create the staged file with `bytes` in it, then checks it and writes what is missing. */
  *createWith(bytes: Uint8Array, make: (path: string, mode: number) => Task<void>): Task<void> {
    const { at } = this.#staged
    const old = this.#succession?.old
    this.#removable = true
    // Where the group makes no difference, the old mode can be given at once, which also works without chmod.
    yield* make(at, old && !groupMatters(old.mode) ? (old.mode & 0o777) | 0o600 : decideMode(this.#creation))
    const short = sys.lstatExisting(at).size < bytes.length
    this.#fd = sys.open(at, (short ? sys.O_WRONLY | sys.O_APPEND : sys.O_RDONLY) | SAFE_FLAGS)
    this.#flushed = true
    const stat = sys.fstat(this.#fd)
    checkCreated(this.#req, this.#staged, stat)
    if (stat.nlink > 1) throw keepsChanging(this.#req.path)
    this.#outcome = verifyMode(this.#req, { before: undefined, plan: { mode: permissions(stat) }, stat })
    if (short) yield* this.write(bytes.subarray(stat.size))
    this.#copyAccess(this.#fd, stat)
  }

  /** Gives the staged file the owner, the group and only then the mode that the old one passes on. */
  #copyAccess(fd: number, stat: Stats): void {
    if (!this.#succession) return
    const { old, plan } = this.#succession
    let changed: Changed = { stat }
    if (isDue(stat, plan)) {
      changed = change(byDescriptor(fd), stat, { ...plan, mode: permissions(stat) })
      if (plan.gid !== undefined && changed.stat.gid !== plan.gid && groupMatters(plan.mode)) {
        throw cannotKeepGroup(this.#req.path, plan.gid, changed.denial)
      }
      changed = change(byDescriptor(fd), changed.stat, { mode: plan.mode })
    }
    if (!isWindows && differs(old, changed.stat)) refuseProtected(this.#req, this.#target.real, old)
    this.#outcome = verifyMode(this.#req, { before: old, plan, ...changed })
  }

  write(bytes: Uint8Array): Task<void> {
    this.#flushed = false
    return writeAll(this.#fd as number, bytes)
  }

  *#close(): Task<void> {
    const fd = this.#fd
    if (fd === undefined) return
    if (this.#staging.fsync && !this.#flushed) yield* sys.fsync(fd)
    this.#fd = undefined
    // NFS reports a failed write only here.
    sys.close(fd)
  }

  /** Runs `takeName` unless it is too late. It is inline, so that no Sync write can come between the two. */
  #land(place: Place, takeName: () => Outcome): Outcome {
    const { signal, turn } = this.#staging
    if (turn?.superseded) return { ...turn.superseded, path: this.#req.path }
    signal?.throwIfAborted()
    const outcome = takeName()
    turn?.landed(place, outcome)
    return outcome
  }

  /** Takes the target's name, from whatever has it. */
  *commit(): Task<Outcome> {
    yield* this.#close()
    return yield* patiently(() => this.#land(this.#target, () => this.#replace()))
  }

  #replace(): Outcome {
    const { at, stat } = this.#target
    try {
      renameOver(this.#staged.at, at, stat?.size)
    } catch (error) {
      if (stat && !isWindows && hasCode(error, 'EBUSY')) return this.#rewriteMount()
      throw error
    }
    this.#removable = false
    return this.outcome
  }

  /** Takes a name in the target's directory only if it is free. After `EEXIST`, another may be tried. */
  *commitNew(name = this.#target.name): Task<Outcome> {
    yield* this.#close()
    const place = { ...this.#target.dir.vacancy(name), linked: this.#target.linked }
    const path = name === this.#target.name ? this.#req.path : paths.join(this.#req.path, '..', name)
    const outcome = { ...this.outcome, path }
    try {
      this.#land(place, () => {
        // Unlike rename, link fails if the name is taken.
        sys.link(this.#staged.at, place.at)
        return outcome
      })
    } catch (error) {
      // FAT and some network file systems have no hard links.
      if (!hasCode(error, 'EPERM', 'EACCES', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EISDIR')) throw error
      yield* this.#copyTo(place, CREATE_NEW)
      this.#staging.turn?.landed(place, outcome)
    }
    this[Symbol.dispose]()
    return outcome
  }

  /** A mount point can't be renamed over. If rewriting it fails, the staged file is the only whole copy. */
  #rewriteMount(): Outcome {
    try {
      return runSync(this.#copyTo(this.#target, OVERWRITE), this.#req.path)
    } catch (error) {
      this.#removable = false
      const failure = error as Error
      failure.message += ` (a mount point, which is rewritten in place). The new contents are in ${quote(this.#staged.real)}`
      throw failure
    }
  }

  /** For where no name can be swapped. It is not atomic. */
  *#copyTo(place: Place, flags: number): Task<Outcome> {
    const staged = { ...this.#staged, stat: sys.lstatExisting(this.#staged.at) }
    using from = closer((yield* openAt(this.#req, staged, sys.O_RDONLY, DESCRIPTOR)).file)
    const { file, outcome } = yield* openAt(this.#req, place, flags, DESCRIPTOR)
    try {
      yield* closing(
        file,
        this.#staging.fsync,
        copy(from.fd, (bytes) => writeAll(file, bytes)),
      )
    } catch (error) {
      if (!place.stat) discard(place.at)
      throw error
    }
    return outcome as Outcome
  }

  /** Removes the staged file. After a commit there is none. */
  [Symbol.dispose](): void {
    release(this.#fd)
    this.#fd = undefined
    if (this.#removable) discard(this.#staged.at)
    this.#removable = false
  }
}
