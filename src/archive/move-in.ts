// Moves a staged tree into its target. It goes through the tree twice: first only to find what stands in the way.

import type { Stats } from 'node:fs'
import {
  checkCreation,
  checkEntry,
  isProtected,
  makeOwn,
  PendingFile,
  type Place,
  type Request,
  reconcileInPlace,
  refuseProtected,
  resolve,
  resolveWithParents,
  verifyMode,
} from '../core/index.js'
import { asItIs, hasCode, PrivateFsError, relabel, systemError } from '../errors.js'
import { isExecutable } from '../policy/mode.js'
import { sharesWithGroup } from '../policy/policy.js'
import { appendSync } from '../state/append.js'
import { hasSqliteHeader, isSqliteName, SIDECAR, SIDECARS } from '../state/databases.js'
import { SECRET_LIST } from '../state/secret-list.js'
import { openTest } from '../sys/descriptors.js'
import * as sys from '../sys/fs.js'
import { closer, copy, flushDirectory, ifThere, NO_HARD_LINKS, SAFE_FLAGS, succeeds } from '../sys/io.js'
import { namesIn } from '../sys/list.js'
import { Pace } from '../sys/loop.js'
import { lazy } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { quote } from '../text.js'
import { joinNames } from '../tree/select.js'
import { type Destination, finishLink, requestFor } from './staged-tree.js'

function alreadyThere(path: string): Error {
  const error = asItIs(systemError('EEXIST', path))
  error.message += '. Pass overwrite: true to replace it, or to finish a run that was cut short'
  return error
}

function againstDirectory(path: string, incoming: Stats): PrivateFsError {
  const found = `${quote(path)} is a directory, and ${incoming.isSymbolicLink() ? 'a link' : 'a file'} would take its place.`
  return new PrivateFsError('ERR_WRONG_TYPE', `${found} Leave that one out, or give it a name of its own.`, path)
}

function inUse(path: string): PrivateFsError {
  const found = `${quote(path)} is a database that a process has open, and replacing it would corrupt it.`
  const fix =
    'Stop that process. If it is this one, restore before you connect: a driver may keep the file open after close().'
  return new PrivateFsError('ERR_LOCKED', `${found} ${fix}`, path)
}

export class Move {
  readonly #destination: Destination
  readonly #overwrite: boolean
  readonly #fsync: boolean
  readonly #isOpen = lazy(openTest)
  readonly #pace = new Pace()
  #moving = false

  constructor(destination: Destination, overwrite: boolean, fsync: boolean) {
    this.#destination = destination
    this.#overwrite = overwrite
    this.#fsync = fsync
  }

  *run(top: Place): Task<void> {
    yield* this.#toPath(top, this.#destination.req, '')
    this.#destination.beforeMoving?.()
    this.#moving = true
    try {
      yield* this.#toPath(top, this.#destination.req, '')
    } catch (error) {
      const failure = relabel(error, this.#destination.req.path) as Error
      failure.message +=
        '. The moving was under way, so only a part may be there. Run it again with overwrite: true to finish'
      throw failure
    }
  }

  /** To a path that may be a link, and whose parents may be missing. */
  *#toPath(source: Place, req: Request, path: string): Task<void> {
    const grown: string[] = []
    using place = this.#moving ? resolveWithParents(req, grown) : ifThere(() => resolve(req, 'change'))
    if (!place) return
    yield* this.#toPlace(source, place, path)
    if (this.#moving && this.#fsync) for (const dir of [place.dir.at, ...grown]) yield* flushDirectory(dir)
  }

  *#toPlace(source: Place, place: Place, path: string): Task<void> {
    const incoming = source.stat as Stats
    const req = requestFor(this.#destination, path, incoming.isDirectory() ? 'dir' : 'file')
    const old = place.stat
    if (old?.isSymbolicLink() && !incoming.isSymbolicLink() && this.#destination.follows?.(path)) {
      return yield* this.#toPath(source, { ...req, follow: 'yes' }, path)
    }
    if (!old) checkCreation(req, place)
    if (incoming.isDirectory()) return yield* this.#directory(source, place, req, path)
    if (old?.isDirectory()) throw againstDirectory(req.path, incoming)
    if (old && !old.isSymbolicLink()) checkEntry(req, place, old, 'replace')
    if (old && source.name === SECRET_LIST) return this.#moving ? this.#mergeList(source, req) : undefined
    if (old && !this.#overwrite) throw alreadyThere(req.path)
    if (old) refuseProtected(req, place.real, old)
    this.#clearSidecars(source, place, req)
    // A secret that a group shares is replaced as a write would do it, so that nobody is locked out.
    const keepsAccess = old?.isFile() && incoming.isFile() && req.secret && sharesWithGroup(req.policy)
    if (this.#moving && (keepsAccess || !this.#rename(source, place))) yield* this.#copy(source, place, req)
  }

  *#directory(source: Place, place: Place, req: Request, path: string): Task<void> {
    if (!place.stat && (!this.#moving || this.#rename(source, place))) return
    let stat = place.stat ?? makeOwn(req, place)
    checkEntry(req, place, stat, 'write')
    // A home has been seen to at startup, and a protected directory is used as it is.
    const isOurs = !(path === '' && this.#destination.req.kind === 'home') && !isProtected(req, place.real, stat)
    if (this.#moving && isOurs && req.kind !== 'parentOfShare') {
      const reconciled = reconcileInPlace(req, place, stat, 'write')
      verifyMode(req, reconciled)
      stat = reconciled.stat
    }
    using from = source.dir.open(source.name)
    using into = place.dir.enter(place, stat)
    // A list of secrets lands before them, and a database before its own sidecars.
    const names = namesIn(from.at).sort(
      (a, b) => Number(b === SECRET_LIST) - Number(a === SECRET_LIST) || (a < b ? -1 : 1),
    )
    for (const name of names) {
      yield* this.#toPlace(from.place(name), into.place(name), joinNames(path, name))
      if (this.#pace.due) yield* this.#pace.rest()
    }
    if (this.#moving && this.#fsync) yield* flushDirectory(into.at)
  }

  /** Sidecars of another database would corrupt the incoming one, so even alone they count as being in its way. */
  #clearSidecars(source: Place, place: Place, req: Request): void {
    // An incoming sidecar would change the database that it lands beside.
    const base = place.at.replace(SIDECAR, '')
    const isBesideOpen = !this.#moving && base !== place.at && sys.exists(base) && this.#isOpen()(base)
    if (isBesideOpen) throw inUse(req.path.replace(SIDECAR, ''))
    const incoming = (suffix: string) => sys.exists(source.at + suffix)
    const stale = SIDECARS.filter(
      (suffix) => sys.exists(place.at + suffix) && !sys.lstat(place.at + suffix)?.isDirectory(),
    )
    if (!place.stat && stale.length === 0) return
    const isDatabase = (at: string, stat: Stats | undefined) => stat?.isFile() === true && hasSqliteHeader(at, stat)
    const isNamed = isSqliteName(place.name) && !SIDECAR.test(place.name)
    const isOld = stale.includes('-wal') || stale.includes('-shm') || isDatabase(place.at, place.stat)
    if (!isNamed && !isOld && !isDatabase(source.at, source.stat) && !incoming('-wal')) return
    if (!this.#overwrite) throw alreadyThere(req.path + stale[0])
    if (this.#moving) for (const suffix of stale) sys.unlink(place.at + suffix)
    else if (['', ...stale].some((suffix) => this.#isOpen()(place.at + suffix))) throw inUse(req.path)
  }

  /** Returns false if the place is on another file system, or is itself a mount point. */
  #rename(source: Place, place: Place): boolean {
    try {
      // Unlike rename, link won't replace a file that has appeared since we looked.
      if (this.#overwrite || !source.stat?.isFile() || !this.#link(source, place)) sys.rename(source.at, place.at)
      return true
    } catch (error) {
      if (hasCode(error, 'EXDEV', 'EBUSY')) return false
      throw error
    }
  }

  #link(source: Place, place: Place): boolean {
    try {
      sys.link(source.at, place.at)
    } catch (error) {
      if (hasCode(error, ...NO_HARD_LINKS)) return false
      throw error
    }
    sys.unlink(source.at)
    return true
  }

  *#copy(source: Place, place: Place, req: Request): Task<void> {
    const { mode, mtimeMs } = source.stat as Stats
    if (source.stat?.isSymbolicLink()) {
      if (place.stat) sys.unlink(place.at)
      sys.symlink(sys.readlink(source.at), place.at)
      return finishLink(req, place.at, mtimeMs)
    }
    if (place.stat?.isSymbolicLink()) sys.unlink(place.at)
    using from = closer(sys.open(source.at, sys.O_RDONLY | SAFE_FLAGS))
    const staging = { fsync: this.#fsync, overwrite: this.#overwrite }
    using file = new PendingFile({ ...req, executable: isExecutable(mode) }, place.dir.place(place.name), staging)
    yield* file.create()
    yield* copy(from.fd, (bytes) => file.write(bytes))
    yield* this.#overwrite ? file.commit() : file.commitNew()
    // Only its owner may set the time of a mounted file.
    succeeds(() => sys.touch(place.at, mtimeMs))
  }

  #mergeList(source: Place, req: Request): void {
    appendSync({ ...req, options: { fsync: this.#fsync } }, `\n${sys.readText(source.at, 'utf8')}`)
  }
}
