// Walks the source and puts each entry in the archive, or records why not.

import type { Stats } from 'node:fs'
import { checkEntry, type Place, READ, type Request, resolve, SEARCH, trace } from '../core/index.js'
import { asItIs, hasCode, PrivateFsError, relabel } from '../errors.js'
import { actsForOwner, ownerCould } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { ifThere, release, SAFE_FLAGS } from '../sys/io.js'
import { paths } from '../sys/platform.js'
import { awaiting, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { joinNames, pathInside, slashed } from '../tree/select.js'
import { type Entry, walk } from '../tree/walk.js'
import { isDatabase, type Member, type SkipReason } from './rules.js'
import type { Choices, Selector } from './selector.js'
import type { TarWriter } from './tar.js'

/** An entry that an export left out. */
export interface Skipped {
  /** From the source, with forward slashes. */
  path: string
  reason: SkipReason
}

export interface Packing extends Choices {
  /** The archive's top directory. */
  readonly name: string
  readonly skipped: Skipped[]
  /** Returns a descriptor on a consistent copy of a database. */
  backUp(database: string): Promise<number>
  onProgress(): void
}

/** The source, or the target of a declared link. */
interface Top {
  readonly real: string
  /** Its path from the source. */
  readonly path: string
}

/** After a name that may be a link, `..` does not mean what it seems to. */
const CLIMBS_BACK = /[^./]\/+\.\.(\/|$)/

export class Packer {
  readonly #job: Packing
  readonly #selector: Selector
  readonly #tar: TarWriter

  constructor(job: Packing, selector: Selector, tar: TarWriter) {
    this.#job = job
    this.#selector = selector
    this.#tar = tar
  }

  /** Adds what stands at `place`, under `path`. */
  tree(place: Place, stat: Stats, path: string): Task<void> {
    const top = { real: place.real, path }
    return walk(place, stat, {
      visit: (entry) => this.#visit(entry, top),
      unreadable(entry, error) {
        throw relabel(error, entry.real)
      },
      vanished: (relative) => this.#job.skipped.push({ path: joinNames(path, relative), reason: 'vanished' }),
      signal: this.#job.signal,
    })
  }

  *#visit(entry: Entry, top: Top): Task<void> {
    const path = joinNames(top.path, entry.relative)
    const member = { ...entry, path }
    try {
      const reason = this.#selector.leftOut(member)
      entry.enter &&= !reason
      if (reason) return this.#skip(member, reason)
      yield* this.#add(member, top)
      this.#job.onProgress()
    } catch (error) {
      // An error with no path came from writing the archive, and is labelled with that.
      throw (error as NodeJS.ErrnoException)?.path ? relabel(error, member.real) : error
    }
  }

  #skip({ path }: Member, reason: SkipReason): void {
    this.#job.skipped.push({ path, reason })
  }

  #nameOf({ path }: Member): string {
    return path ? `${this.#job.name}/${path}` : this.#job.name
  }

  /** The archive goes to the account that root acts for, so it holds only what that account could read. */
  #checkReadable({ path, real }: Member, stat: Stats): void {
    const { source } = this.#job
    if (!actsForOwner(source) || path === '') return
    if (ownerCould(source, stat, READ) && (!stat.isDirectory() || ownerCould(source, stat, SEARCH))) return
    const message = `${quote(real)} is closed to uid ${source.policy.owner?.uid}, whose export this is. Give it to that account, or exclude it.`
    throw new PrivateFsError('ERR_FOREIGN_OWNER', message, real)
  }

  *#add(member: Member, top: Top): Task<void> {
    const { stat } = member
    if (stat.isSymbolicLink())
      return yield* this.#selector.follows(member.path) ? this.#follow(member) : this.#addLink(member, top)
    if (!stat.isFile() && !stat.isDirectory()) return this.#skip(member, 'special-file')
    this.#checkReadable(member, stat)
    yield* stat.isFile() ? this.#addFile(member) : this.#tar.directory(this.#nameOf(member), stat)
  }

  /** Reading a database as a file would tear it, and closing it would drop this process's locks. */
  *#backUp({ real, at }: Member): Task<number | undefined> {
    try {
      return yield* awaiting(() => this.#job.backUp(real))
    } catch (error) {
      if (sys.lstat(at)) throw asItIs(error)
      return undefined
    }
  }

  *#addFile(member: Member): Task<void> {
    const job = this.#job
    const database = isDatabase(member)
    const fd = database ? yield* this.#backUp(member) : ifThere(() => sys.open(member.at, sys.O_RDONLY | SAFE_FLAGS))
    if (fd === undefined) return this.#skip(member, 'vanished')
    try {
      const stat = sys.fstat(fd)
      if (!stat.isFile()) return this.#skip(member, 'special-file')
      if (!database) this.#checkReadable(member, stat)
      const whole = yield* this.#tar.file(this.#nameOf(member), stat, fd, () => {
        job.signal?.throwIfAborted()
        job.onProgress()
      })
      if (!whole) this.#skip(member, 'truncated')
    } finally {
      release(fd)
    }
  }

  /** A link is kept, and made relative, only if its final target lies inside. */
  *#addLink(member: Member, top: Top): Task<void> {
    const text = ifThere(() => sys.readlink(member.at))
    if (text === undefined) return this.#skip(member, 'vanished')
    const isInside = (path: string) => pathInside(top.real, path) !== undefined
    const final = ifFollowable(() => trace(member.real, this.#job.source.caller).real)
    if (final === undefined || !isInside(final)) return this.#skip(member, 'outside-link')
    const dir = paths.dirname(member.real)
    const named = paths.resolve(dir, text)
    const target = isInside(named) && !CLIMBS_BACK.test(text) ? named : final
    yield* this.#tar.link(this.#nameOf(member), member.stat, slashed(dir, target) || '.')
  }

  *#follow(member: Member): Task<void> {
    const req: Request = { ...this.#job.source, path: member.real, follow: 'yes' }
    using place = ifFollowable(() => resolve(req, 'read'))
    const stat = place?.stat
    const kind = stat?.isDirectory() ? 'dir' : 'file'
    const checked = ifFollowable(() => {
      if (stat) checkEntry({ ...req, kind }, place, stat, 'read')
      return stat
    })
    if (place && checked) yield* this.tree(place, checked, member.path)
    else this.#skip(member, 'outside-link')
  }
}

/** For a link that may lead nowhere, in circles, or where we may not follow. */
function ifFollowable<T>(call: () => T): T | undefined {
  try {
    return ifThere(call)
  } catch (error) {
    if (error instanceof PrivateFsError || hasCode(error, 'EACCES', 'ENAMETOOLONG')) return undefined
    throw error
  }
}
