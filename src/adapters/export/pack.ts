// Walks the source and puts each entry in the archive, or says why not.

import type { Stats } from 'node:fs'
import { admit } from '../../core/admit.js'
import { locate, type Place } from '../../core/locate.js'
import { SAFE_FLAGS } from '../../core/open.js'
import { release } from '../../core/pin.js'
import type { Request } from '../../core/request.js'
import { awaiting, type Task } from '../../core/task.js'
import { trace } from '../../core/trace.js'
import { asItIs, hasCode, PrivateFsError, relabel } from '../../errors.js'
import { fs, paths } from '../../node.js'
import { fromBytes, native } from '../../text.js'
import { belongsTo, fold, isWithin, type Selected } from '../../tree/select.js'
import { type Entry, pathOf, walk } from '../../tree/walk.js'
import { aliasTest, isDatabase, isSidecar, reasonByName, type SkipReason } from './rules.js'
import type { TarWriter } from './tar.js'

/** An entry that an export left out. */
export interface Skipped {
  /** From the source, with forward slashes. */
  path: string
  reason: SkipReason
}

/** What a home knows about its names, each a path from the source. */
export interface Layout {
  readonly secrets: readonly string[]
  /** Links among these are followed. */
  readonly declared: ReadonlySet<string>
  readonly cache?: string
}

export interface Packing {
  readonly source: Request
  /** The archive's top directory. */
  readonly name: string
  readonly layout: Layout
  readonly exclude: Selected
  readonly include: Selected
  /** The real path of the archive itself. */
  readonly output: string
  readonly signal: AbortSignal | undefined
  readonly skipped: Skipped[]
  /** Returns a descriptor on a consistent copy of a database. */
  backUp(database: string): Promise<number>
  onProgress(): void
}

/** An entry, by its path from the source and its real path. */
interface Member extends Entry {
  readonly path: string
  readonly real: string
}

export class Packer {
  readonly #job: Packing
  readonly #tar: TarWriter
  readonly #isSecretAlias: (real: string, stat: Stats) => boolean
  /** Left-out directories that are entered only because `include` names something in them. */
  readonly #passedThrough = new Map<string, SkipReason>()

  constructor(job: Packing, tar: TarWriter) {
    this.#job = job
    this.#tar = tar
    this.#isSecretAlias = aliasTest(job.layout.secrets.map((relative) => pathOf(job.source.path, { relative })))
  }

  /** Adds what stands at `place`, under the path `prefix`. */
  tree(place: Place, stat: Stats, prefix: string): Task<void> {
    const pathIn = ({ relative }: Entry) => (prefix && relative ? `${prefix}/${relative}` : prefix || relative)
    return walk(this.#job.source, place, stat, {
      visit: (entry) =>
        this.#visit(entry, { ...entry, path: pathIn(entry), real: pathOf(place.real, entry) }, place.real),
      unreadable(entry, error) {
        throw relabel(error, pathOf(place.real, entry))
      },
      signal: this.#job.signal,
    })
  }

  *#visit(entry: Entry, member: Member, root: string): Task<void> {
    try {
      const reason = member.path ? this.#leftOut(member) : undefined
      if (reason && entry.enter && this.#job.include.leadsTo(member.path)) this.#passedThrough.set(member.path, reason)
      else if (reason) {
        entry.enter = false
        return this.#skip(member, reason)
      }
      yield* this.#add(member, root)
      this.#job.onProgress()
    } catch (error) {
      // An error with no path came from writing the archive, and is labelled with that.
      throw (error as NodeJS.ErrnoException)?.path ? relabel(error, member.real) : error
    }
  }

  #skip({ path }: Member, reason: SkipReason): void {
    this.#job.skipped.push({ path, reason })
  }

  #leftOut(member: Member): SkipReason | undefined {
    const { layout, include, exclude, output } = this.#job
    const { path, real, stat } = member
    if (real === output) return 'export'
    if (isSidecar(member)) return 'sidecar'
    if (include.has(path)) return undefined
    const isSecret =
      layout.secrets.some((secret) => belongsTo(fold(path), fold(secret))) || this.#isSecretAlias(real, stat)
    if (isSecret && !layout.secrets.some((secret) => path.startsWith(`${secret}/`) && include.has(secret)))
      return 'secret'
    if (path === layout.cache) return 'cache'
    if (exclude.has(path)) return 'excluded'
    return reasonByName(paths.posix.basename(path), member) ?? this.#passedThrough.get(paths.posix.dirname(path))
  }

  #nameOf({ path }: Member): string {
    return path ? `${this.#job.name}/${path}` : this.#job.name
  }

  *#add(member: Member, root: string): Task<void> {
    const { stat, path } = member
    if (stat.isDirectory()) yield* this.#tar.directory(this.#nameOf(member), stat)
    else if (stat.isFile()) yield* this.#addFile(member)
    else if (!stat.isSymbolicLink()) this.#skip(member, 'special-file')
    else if (this.#job.layout.declared.has(fold(path))) yield* this.#follow(member)
    else yield* this.#addLink(member, root)
  }

  *#addFile(member: Member): Task<void> {
    const job = this.#job
    // Reading a database as a file would tear it, and closing it would drop this process's locks.
    const fd = isDatabase(member.path, member.at)
      ? yield* awaiting(() => job.backUp(member.real).catch((error) => Promise.reject(asItIs(error))))
      : ifThere(() => fs.openSync(native(member.at), fs.constants.O_RDONLY | SAFE_FLAGS))
    if (fd === undefined) return this.#skip(member, 'vanished')
    try {
      const stat = fs.fstatSync(fd)
      if (!stat.isFile()) return this.#skip(member, 'special-file')
      const whole = yield* this.#tar.file(this.#nameOf(member), stat, fd, () => {
        job.signal?.throwIfAborted()
        job.onProgress()
      })
      if (!whole) this.#skip(member, 'truncated')
    } finally {
      release(fd)
    }
  }

  /** A link is kept, and made relative, only if both its text and its final target stay inside. */
  *#addLink(member: Member, root: string): Task<void> {
    const text = ifThere(() => fromBytes(fs.readlinkSync(native(member.at), 'buffer')))
    if (text === undefined) return this.#skip(member, 'vanished')
    const dir = paths.dirname(member.real)
    const stays = (path: string) => !isWithin(paths.relative(root, path).replaceAll(paths.sep, '/'), '..')
    const final = refusedAsUndefined(() => trace(member.real, this.#job.source.caller).real)
    if (final === undefined || !stays(final)) return this.#skip(member, 'outside-link')
    const named = paths.resolve(dir, text)
    const target = stays(named) && !/[^./]\/+\.\.(\/|$)/.test(text) ? named : final
    yield* this.#tar.link(
      this.#nameOf(member),
      member.stat,
      paths.relative(dir, target).replaceAll(paths.sep, '/') || '.',
    )
  }

  *#follow(member: Member): Task<void> {
    const req = { ...this.#job.source, path: member.real, follow: true }
    const place = refusedAsUndefined(() => locate(req, 'read'))
    try {
      if (!place?.stat) return this.#skip(member, 'outside-link')
      const { stat } = place
      if (stat.isFile() || stat.isDirectory())
        admit({ ...req, kind: stat.isFile() ? 'file' : 'dir' }, place, stat, 'read')
      yield* this.tree(place, stat, member.path)
    } finally {
      release(place?.pin)
    }
  }
}

function ifThere<T>(call: () => T): T | undefined {
  try {
    return call()
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EINVAL', 'ENXIO')) return undefined
    throw error
  }
}

/** For a link that leads nowhere, in circles, or where we may not follow. */
function refusedAsUndefined<T>(call: () => T): T | undefined {
  try {
    return ifThere(call)
  } catch (error) {
    if (error instanceof PrivateFsError || hasCode(error, 'EACCES', 'ENAMETOOLONG')) return undefined
    throw error
  }
}
