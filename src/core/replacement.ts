// Replacing a file gives no account new access, and takes none away except where the policy narrows.

import type { Stats } from 'node:fs'
import {
  decideReplacement,
  differs,
  groupMatters,
  locksOutOwner,
  mayTakeOver,
  type Plan,
  permissions,
} from '../policy/decide.js'
import { GROUP } from '../policy/mode.js'
import { copyAcl, grant, haveAcls } from '../sys/acl.js'
import * as sys from '../sys/fs.js'
import { closer, ifThere, release } from '../sys/io.js'
import { canPin, pinEntry } from '../sys/pin.js'
import { child, isWindows } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { byDescriptor, type Changed, change } from './change.js'
import { checkEntry, refuseProtected } from './check.js'
import type { Place } from './dir.js'
import { stagedName } from './names.js'
import { CREATE_NEW } from './open.js'
import { isDue, type Outcome, verifyMode } from './reconcile.js'
import { cannotKeepAcl, cannotKeepGroup, wouldLockOut } from './refusals.js'
import type { Request } from './request.js'

/** A file that is about to be replaced, and the access that it passes on. */
export class Replacement implements Disposable {
  readonly old: Stats
  readonly #req: Request
  readonly #place: Place
  #plan: Plan
  /** Holds the old file while its ACL may matter, so that the ACL and the plan come from one and the same file. */
  #pin: number | undefined
  /** Whether the old file has an ACL, and whether its directory has. */
  #acls: boolean[] | undefined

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

  /** Whether the old file has an ACL to pass on, or its directory one that a new file would inherit. */
  *involvesAcl(): Task<boolean> {
    if (this.#acls) return this.#acls.includes(true)
    if (this.#pin === undefined || !(this.#plan.mode & GROUP)) return false
    using dir = closer(pinEntry(child(this.#place.dir.at, '.')))
    this.#acls = yield* haveAcls([this.#pin, dir.fd])
    if (!this.#acls) throw cannotKeepAcl(this.#req.path)
    return this.#acls.includes(true)
  }

  /** Outside a home, the file's directory stands in for one. */
  #mayTakeOver(): boolean {
    const [req, parent] = [this.#req, this.#place.dir.stat]
    return mayTakeOver(req, this.old, parent, req.home ? sys.stat(req.home.dir) : parent)
  }

  /** Gives an owner-only file the owner and the group, and only then the ACL and the mode, that the old one passes on. */
  *copyAccess(fd: number, staged: Stats, signal?: AbortSignal): Task<Outcome> {
    const [req, handle] = [this.#req, byDescriptor(fd)]
    const bring = (stat: Stats, to: Plan): Changed => (isDue(stat, to) ? change(handle, stat, to) : { stat })
    let { stat, denial } = bring(staged, { ...this.#plan, mode: permissions(staged) | 0o600 })
    const { gid = stat.gid, mode } = this.#plan
    if (!isWindows && stat.gid !== gid && groupMatters(mode)) {
      if (!req.secret) throw cannotKeepGroup(req, gid, denial)
      this.#plan = { mode: mode & ~GROUP }
    }
    const plan = this.#plan
    if (locksOutOwner(this.old, stat, plan) && !this.#mayTakeOver()) throw wouldLockOut(req, this.old)
    if (this.#pin !== undefined && (yield* this.involvesAcl())) {
      const { at } = this.#place.dir.vacancy(stagedName())
      using spare = closer(sys.open(at, CREATE_NEW, 0o600))
      sys.unlink(at)
      if (!(yield* copyAcl(this.#pin, spare.fd, fd, signal))) throw cannotKeepAcl(req.path)
      // Where an ACL does the sharing, the former owner need not be in the group, so it gets an entry of its own.
      const { uid, mode } = this.old
      const needsEntry = this.#acls?.[0] && uid !== stat.uid && uid !== 0
      if (needsEntry && !(yield* grant(fd, uid, (mode >> 6) & 7, signal))) throw cannotKeepAcl(req.path)
      stat = handle.stat()
    }
    this[Symbol.dispose]()
    const changed = bring(stat, { mode: plan.mode })
    if (!isWindows && differs(this.old, changed.stat)) refuseProtected(req, this.#place.real, this.old)
    return verifyMode(req, { before: this.old, plan, ...changed })
  }

  [Symbol.dispose](): void {
    release(this.#pin)
    this.#pin = undefined
  }
}
