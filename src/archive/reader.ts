// Reads a tree for an export or a copy. Each entry goes to the sink, or is recorded as skipped.

import type { Stats } from 'node:fs'
import { checkEntry, type Place, READ, type Request, resolve, SEARCH } from '../core/index.js'
import { asItIs, hasCode, PrivateFsError, relabel } from '../errors.js'
import { actsForOwner, ownerCould } from '../policy/decide.js'
import { databaseSign, isSqliteName, SIDECAR, saysNotADatabase } from '../state/databases.js'
import * as sys from '../sys/fs.js'
import { type Closer, closer, ifThere, SAFE_FLAGS } from '../sys/io.js'
import { child } from '../sys/platform.js'
import { awaiting, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { joinNames } from '../tree/select.js'
import { type Entry, walk } from '../tree/walk.js'
import { backUp, needsBackup } from './backup.js'
import type { Meter } from './meter.js'
import type { SkipReason } from './rules.js'

/** An entry, with its path from the source. */
export interface Member extends Entry {
  readonly path: string
}

/** Where the entries go. */
export interface Sink {
  directory(path: string, stat: Stats): Task<void> | undefined
  link(path: string, stat: Stats, target: string): Task<void> | undefined
  /** Takes the `size` bytes that `fd` had when it was opened, and returns false if it has since shrunk. */
  file(path: string, stat: Stats, fd: number | undefined, size: number): Task<boolean>
}

/** What is taken. */
export interface Chooser {
  /** Why the member is left out, with everything below it, if it is. */
  leftOut(member: Member): SkipReason | undefined
  /** The same once a file is open, so that what is judged is what would be taken. */
  leftOutOnOpening?(member: Member, fd: number, stat: Stats): SkipReason | undefined
  /** Whether a link is taken for its target. */
  follows?(path: string): boolean
  /** What a link is to say, or nothing to leave it out. `top` is the real path of the tree that it lies in. */
  linkTarget?(member: Member, text: string, top: string): string | undefined
}

/** Copies the live database `source` into the empty file `target`, as with `VACUUM INTO`. */
export type BackupSqlite = (source: string, target: string) => unknown

export interface Reading {
  readonly source: Request
  readonly chooser: Chooser
  readonly sink: Sink
  readonly meter: Meter
  readonly backupSqlite: BackupSqlite | undefined
  /** A backup is made beside the file that this is about. */
  readonly scratch: Request
}

const sidecarSets = new WeakMap<readonly string[], Set<string>>()

/** Returns a test for a sidecar beside a file. Most directories have none, which their listing shows at no cost. */
function sidecarTest({ siblings, depth, dir }: Entry, name: string): (suffix: string) => boolean {
  if (depth === 0) return (suffix) => sys.exists(child(dir.at, name + suffix))
  const found = sidecarSets.get(siblings) ?? new Set(siblings.filter((each) => SIDECAR.test(each)))
  sidecarSets.set(siblings, found)
  return (suffix) => found.size > 0 && found.has(name + suffix)
}

function isSidecar(member: Member): boolean {
  const { name, dir, stat } = member
  if (!SIDECAR.test(name) || !stat.isFile() || member.depth === 0) return false
  if (isSqliteName(name)) return true
  const base = dir.place(name.replace(SIDECAR, ''))
  return (
    base.stat?.isFile() === true && databaseSign(base.at, base.stat, false, sidecarTest(member, base.name)) === 'yes'
  )
}

/** For a link that may lead nowhere, in circles, or where we may not follow. */
export function ifFollowable<T>(call: () => T): T | undefined {
  try {
    return ifThere(call)
  } catch (error) {
    if (error instanceof PrivateFsError || hasCode(error, 'EACCES', 'ENAMETOOLONG')) return undefined
    throw error
  }
}

export class Reader {
  readonly #job: Reading

  constructor(job: Reading) {
    this.#job = job
  }

  /** Takes what stands at `place`, under `path`. */
  tree(place: Place, stat: Stats, path = ''): Task<void> {
    const { meter } = this.#job
    return walk(place, stat, {
      visit: (entry) => this.#visit(Object.assign(entry, { path: joinNames(path, entry.relative) }), place.real),
      unreadable(entry, error) {
        throw relabel(error, entry.real)
      },
      vanished: (relative) => meter.skip(joinNames(path, relative), 'vanished'),
      signal: meter.signal,
    })
  }

  *#visit(member: Member, top: string): Task<void> {
    const { chooser, meter } = this.#job
    try {
      const reason = ifThere(() => isSidecar(member))
        ? 'sidecar'
        : (chooser.leftOut(member) ?? (yield* this.#take(member, top)))
      if (reason) meter.skip(member.path, reason)
      member.enter &&= !reason
    } catch (error) {
      // An error with no path came from writing, and is labelled with the place that was written to.
      throw (error as NodeJS.ErrnoException)?.path ? relabel(error, member.real) : error
    }
  }

  /** The result goes to the account that root acts for, so it holds only what that account could read. */
  #checkReadable({ path, real }: Member, stat: Stats): void {
    const { source } = this.#job
    if (!actsForOwner(source) || (path === '' && stat.isDirectory())) return
    if (ownerCould(source, stat, READ) && (!stat.isDirectory() || ownerCould(source, stat, SEARCH))) return
    const message = `${quote(real)} is closed to uid ${source.policy.owner?.uid}, who would get it. Give it to that account, or exclude it.`
    throw new PrivateFsError('ERR_FOREIGN_OWNER', message, real)
  }

  *#take(member: Member, top: string): Task<SkipReason | undefined> {
    const { chooser, sink } = this.#job
    const { path, stat } = member
    let task: Task<void> | undefined
    if (stat.isSymbolicLink()) {
      if (chooser.follows?.(path)) return yield* this.#follow(member)
      const text = ifThere(() => sys.readlink(member.at))
      if (text === undefined) return 'vanished'
      const target = chooser.linkTarget ? chooser.linkTarget(member, text, top) : text
      if (target === undefined) return 'outside-link'
      task = sink.link(path, stat, target)
    } else {
      if (!stat.isFile() && !stat.isDirectory()) return 'special-file'
      this.#checkReadable(member, stat)
      if (stat.isFile()) return yield* this.#takeFile(member)
      task = sink.directory(path, stat)
    }
    if (task) yield* task
    return undefined
  }

  *#takeFile(member: Member): Task<SkipReason | undefined> {
    const { chooser, sink } = this.#job
    const { path, name, at } = member
    const isNamed = isSqliteName(name) || isSqliteName(path)
    const sign = ifThere(() => databaseSign(at, member.stat, isNamed, sidecarTest(member, name)))
    if (sign === undefined) return 'vanished'
    if (sign !== 'no') {
      using backup = yield* this.#backUp(member, sign === 'maybe')
      if (backup)
        return (yield* sink.file(path, member.stat, backup.fd, sys.fstat(backup.fd).size)) ? undefined : 'truncated'
      if (sign === 'yes') return 'vanished'
    }
    // An empty file may be a database that this process has a lock on, and there is nothing to open it for.
    if (member.stat.size === 0) return void (yield* sink.file(path, member.stat, undefined, 0))
    using file = ifThere(() => closer(sys.open(at, sys.O_RDONLY | SAFE_FLAGS)))
    if (!file) return 'vanished'
    const stat = sys.fstat(file.fd)
    if (!stat.isFile()) return 'special-file'
    this.#checkReadable(member, stat)
    const reason = chooser.leftOutOnOpening?.(member, file.fd, stat)
    return reason ?? ((yield* sink.file(path, stat, file.fd, stat.size)) ? undefined : 'truncated')
  }

  /** Reading a database as a file would tear it. This gives nothing if the file is gone, or is no database after all. */
  *#backUp({ real, at }: Member, mayBePlain: boolean): Task<Closer | undefined> {
    const { backupSqlite, scratch } = this.#job
    if (!backupSqlite) throw needsBackup(real)
    try {
      return closer(yield* awaiting(() => backUp(real, scratch, backupSqlite)))
    } catch (error) {
      if (!sys.lstat(at) || (mayBePlain && saysNotADatabase((error as Error).cause))) return undefined
      throw asItIs(error)
    }
  }

  *#follow(member: Member): Task<SkipReason | undefined> {
    const req: Request = { ...this.#job.source, path: member.real, follow: 'yes' }
    using place = ifFollowable(() => resolve(req, 'read'))
    const stat = place?.stat
    const checked = ifFollowable(() => {
      if (stat) checkEntry({ ...req, kind: stat.isDirectory() ? 'dir' : 'file' }, place, stat, 'read')
      return stat
    })
    if (!place || !checked) return 'outside-link'
    return void (yield* this.tree(place, checked, member.path))
  }
}
