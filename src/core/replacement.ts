// Replacing a file gives no account new access, and takes none away except where the policy narrows.

import type { Stats } from 'node:fs'
import { decideReplacement, differs, groupMatters, locksOutOwner, type Plan, permissions } from '../policy/decide.js'
import { GROUP } from '../policy/mode.js'
import { copyAcl } from '../sys/acl.js'
import * as sys from '../sys/fs.js'
import { closer, ifThere, release, succeeds } from '../sys/io.js'
import { canPin, pinEntry } from '../sys/pin.js'
import { isWindows } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { byDescriptor, type Changed, change } from './change.js'
import { checkEntry, refuseProtected } from './check.js'
import type { Place } from './dir.js'
import { stagedName } from './names.js'
import { isDue, type Outcome, verifyMode } from './reconcile.js'
import { cannotKeepAcl, cannotKeepGroup, wouldLockOut } from './refusals.js'
import type { Request } from './request.js'

/** A file that is about to be replaced, and the access that it passes on. */
export class Replacement implements Disposable {
  readonly old: Stats
  readonly #req: Request
  readonly #place: Place
  readonly #plan: Plan
  /** Holds the old file while its ACL may matter, so that the ACL and the plan come from one and the same file. */
  #pin: number | undefined

  /** Checks that the file may be replaced. */
  constructor(req: Request, place: Place, seen: Stats) {
    this.#req = req
    this.#place = place
    // An ACL grants nothing beyond the group bits, which are its mask.
    if (seen.mode & GROUP && canPin()) this.#pin = ifThere(() => pinEntry(place.at))
    try {
      this.old = this.#pin === undefined ? seen : sys.fstat(this.#pin)
      checkEntry(req, place, this.old, 'replace')
      this.#plan = decideReplacement(req, this.old, () => place.dir.stat)
      if (isDue(this.old, this.#plan)) refuseProtected(req, place.real, this.old)
    } catch (error) {
      this[Symbol.dispose]()
      throw error
    }
  }

  /** Gives an owner-only file the owner and the group, and only then the ACL and the mode, that the old one passes on. */
  *copyAccess(fd: number, staged: Stats): Task<Outcome> {
    const [req, plan, handle] = [this.#req, this.#plan, byDescriptor(fd)]
    const bring = (stat: Stats, to: Plan): Changed => (isDue(stat, to) ? change(handle, stat, to) : { stat })
    let { stat, denial } = bring(staged, { ...plan, mode: permissions(staged) | 0o600 })
    if (!isWindows && plan.gid !== undefined && stat.gid !== plan.gid && groupMatters(plan.mode)) {
      throw cannotKeepGroup(req, plan.gid, denial)
    }
    if (locksOutOwner(req, this.old, stat, plan)) throw wouldLockOut(req, this.old)
    if (this.#pin !== undefined && plan.mode & GROUP) {
      // Where chmod fails as well, the file system has no modes, and so no ACL to lose.
      if (!(yield* this.#copyAcl(this.#pin, fd)) && succeeds(() => handle.chmod(0o600))) throw cannotKeepAcl(req.path)
      stat = handle.stat()
    }
    this[Symbol.dispose]()
    const changed = bring(stat, { mode: plan.mode })
    if (!isWindows && differs(this.old, changed.stat)) refuseProtected(req, this.#place.real, this.old)
    return verifyMode(req, { before: this.old, plan, ...changed })
  }

  *#copyAcl(from: number, to: number): Task<boolean> {
    if (permissions(this.old) === this.#plan.mode) return yield* copyAcl(from, to)
    // The ACL comes with the old mode, which the new file must not have even for a moment. A nameless file narrows it.
    const { at } = this.#place.dir.vacancy(stagedName())
    using between = closer(sys.open(at, sys.O_WRONLY | sys.O_CREAT | sys.O_EXCL, 0o600))
    sys.unlink(at)
    const narrow = () => sys.fchmod(between.fd, this.#plan.mode)
    return (yield* copyAcl(from, between.fd)) && succeeds(narrow) && (yield* copyAcl(between.fd, to))
  }

  [Symbol.dispose](): void {
    release(this.#pin)
    this.#pin = undefined
  }
}
