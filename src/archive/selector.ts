// Decides what stays out of one export.

import type { Stats } from 'node:fs'
import { isHardLinked, type Request, trace } from '../core/index.js'
import { SECRET_LIST } from '../state/secret-list.js'
import * as sys from '../sys/fs.js'
import { identityOf, peek } from '../sys/io.js'
import { paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { lineageOf, literals, type PathSet } from '../tree/patterns.js'
import { joinNames, pathInside, type Selected, slashed } from '../tree/select.js'
import { type Entry, pathOf, walkFrom } from '../tree/walk.js'
import { isPrivateKey, mayHoldCredential } from './credentials.js'
import { isExportName } from './destination.js'
import { type Chooser, ifFollowable, type Member } from './reader.js'
import { isBrowserProfile, isExport, isLostAndFound, ownReason, type SkipReason } from './rules.js'
import { type Sensitive, Sensitivity } from './secrets.js'

/** What a home knows about its names, each a path from the source. */
export interface Layout {
  /** Paths and patterns. */
  readonly secrets: readonly string[]
  /** Links among these, or on the way to them, are followed. */
  readonly declared: PathSet
  readonly cache?: string
}

export interface Choices {
  readonly source: Request
  readonly layout: Layout
  readonly exclude: Selected
  readonly include: Selected
  /** The real path of the archive itself. */
  readonly output: string
  readonly signal: AbortSignal | undefined
}

/** After a name that may be a link, `..` does not mean what it seems to. */
const CLIMBS_BACK = /[^./]\/+\.\.(\/|$)/

/** Enough for a key's first line, and for the first header of a gzipped tar file. */
const START_BYTES = 1024
const MAX_JSON_BYTES = 16 * 1024 * 1024

/** File times may be this coarse. */
const SLACK_MS = 2000

const isSensitive = (reason: string | undefined): reason is Sensitive => reason === 'secret' || reason === 'credential'

export class Selector implements Chooser {
  readonly #job: Choices
  readonly #sensitivity: Sensitivity
  readonly #startedAt = Date.now()
  /** Left-out directories that are entered only because `include` names something in them. */
  readonly #passedThrough = new Map<string, SkipReason>()
  /** Links in sensitive directories may lead in circles. */
  readonly #searched = new Set<string>()
  #real = ''
  /** The last file that was let in on condition that its keys are harmless. */
  #suspect: string | undefined

  constructor(job: Choices) {
    this.#job = job
    this.#sensitivity = new Sensitivity(job.source, job.layout.secrets)
  }

  /** A first pass, since the list that names a secret, or its other name, may well come after the secret itself. */
  *survey({ real, stat }: { real: string; stat: Stats }): Task<void> {
    this.#real = real
    // The source may be a part of a home, by the path that was given or by its real one.
    for (const root of new Set([this.#job.source.path, real])) {
      for (let dir = paths.dirname(root); peek(dir)?.uid === stat.uid; dir = paths.dirname(dir)) {
        yield* this.#noteAll(this.#sensitivity.readList(slashed(root, dir), root))
        if (dir === paths.dirname(dir)) break
      }
    }
    yield* this.#noteAll(literals(this.#job.layout.secrets))
    yield* this.#search('')
  }

  *#noteAll(secrets: readonly string[]): Task<void> {
    for (const path of secrets) yield* this.#note(path, 'secret')
  }

  *#note(relative: string, why: Sensitive): Task<void> {
    if (this.#job.include.names(relative)) return
    const path = pathOf(this.#job.source.path, { relative })
    const stat = this.#sensitivity.note(path, why)
    if (!stat?.isDirectory() || this.#searched.has(identityOf(path, stat))) return
    this.#searched.add(identityOf(path, stat))
    yield* this.#search(relative, why)
  }

  /** Notes the other names of what is sensitive in a directory or, given `all`, of everything in it. */
  #search(prefix: string, all?: Sensitive, isBehindLink = false): Task<void> {
    const { source, signal } = this.#job
    const visit = (entry: Entry): Task<void> | undefined => {
      const { name, stat, real, depth } = entry
      const path = joinNames(prefix, entry.relative)
      if (name === SECRET_LIST && !all) return this.#noteAll(this.#sensitivity.readList(paths.posix.dirname(path)))
      if (depth === 0 || !(isBehindLink || stat.isSymbolicLink() || isHardLinked(stat) || (stat.isDirectory() && !all)))
        return undefined
      const why = all ?? this.#sensitivity.byName(path, real, stat)
      if (isSensitive(why)) {
        entry.enter &&= this.#job.include.names(path)
        return this.#note(path, why)
      }
      return stat.isSymbolicLink() ? this.#searchTarget(path) : undefined
    }
    // The second pass reports what can't be read, if it matters.
    return walkFrom({ ...source, path: pathOf(source.path, { relative: prefix }) }, { visit, unreadable() {}, signal })
  }

  /** What lies behind a link is met again under its real name, which may not give it away. */
  #searchTarget(relative: string): Task<void> | undefined {
    const { path, caller } = this.#job.source
    const follows = this.follows(relative)
    if (!follows && !this.#sensitivity.leadsOn(relative)) return undefined
    const { real = '', stat } = ifFollowable(() => trace(pathOf(path, { relative }), caller)) ?? {}
    if (!stat?.isDirectory()) return undefined
    // A link that is not followed matters only if it leads to elsewhere in the source, and is searched only once.
    const key = `link ${real}`
    if (!follows && (!pathInside(this.#real, real) || this.#searched.has(key))) return undefined
    this.#searched.add(key)
    return this.#search(relative, undefined, true)
  }

  #sensitive({ path, real, at, stat }: Member): Sensitive | undefined {
    const sign = this.#sensitivity.byName(path, real, stat)
    if (sign === 'suspect') this.#suspect = path
    const inherited = this.#passedThrough.size > 0 ? this.#passedThrough.get(paths.posix.dirname(path)) : undefined
    return (
      (sign === 'suspect' ? undefined : sign) ??
      (isSensitive(inherited) ? inherited : this.#sensitivity.byInode(at, stat))
    )
  }

  #reason(member: Member): SkipReason | undefined {
    const { layout, include, exclude, output } = this.#job
    const { name, path, real } = member
    if (real === output) return 'export'
    const own = ownReason(name)
    if (own && own !== 'snapshot') return own
    if (include.names(path)) return undefined
    // A pattern or a predicate, such as "every .json", was not written with the secrets in mind.
    const sensitive =
      this.#sensitive(member) ?? (member.stat.isFile() ? this.#lateSecret(member, member.stat) : undefined)
    if (sensitive) return sensitive
    // An earlier export may hold a secret that was included then.
    if (isExportName(name)) return 'export'
    if (include.has(path)) return undefined
    if (path === layout.cache) return 'cache'
    if (exclude.has(path)) return 'excluded'
    if (own) return own
    if (isLostAndFound(member)) return 'special-file'
    const inherited = this.#passedThrough.get(paths.posix.dirname(path))
    return inherited ?? (member.stat.isDirectory() && isBrowserProfile(member) ? 'browser-profile' : undefined)
  }

  leftOut(member: Member): SkipReason | undefined {
    const { include } = this.#job
    const reason = member.path ? this.#reason(member) : undefined
    if (!reason || !member.enter || ownReason(member.name) === 'staged') return reason
    if (!(isSensitive(reason) || reason === 'export' ? include.namesBelow(member.path) : include.leadsTo(member.path)))
      return reason
    this.#passedThrough.set(member.path, reason)
    return undefined
  }

  leftOutOnOpening(member: Member, fd: number, stat: Stats): SkipReason | undefined {
    const { include } = this.#job
    const { path } = member
    if (include.names(path)) return undefined
    // It may have been replaced since it was looked at.
    if (stat.ctimeMs !== member.stat.ctimeMs && this.#lateSecret(member, stat)) return 'secret'
    const start = sys.readStart(fd, START_BYTES)
    if (isPrivateKey(start)) return 'credential'
    if (this.#suspect === path && (stat.size > MAX_JSON_BYTES || mayHoldCredential(sys.readStart(fd, stat.size))))
      return 'credential'
    return isExport(start) ? 'export' : undefined
  }

  /** A file that was written since the survey may have been listed since. */
  #lateSecret({ path, real }: Member, stat: Stats): 'secret' | undefined {
    if (stat.ctimeMs < this.#startedAt - SLACK_MS) return undefined
    const lineage = lineageOf(path)
    const listed = ['', ...lineage.slice(0, -1)].flatMap((dir) => this.#sensitivity.readList(dir || '.'))
    if (listed.length === 0) return undefined
    const isSecret = (each: string) => this.#sensitivity.byName(each, each === path ? real : each, stat) === 'secret'
    return lineage.some((each) => !this.#job.include.names(each) && isSecret(each)) ? 'secret' : undefined
  }

  follows(path: string): boolean {
    const { declared } = this.#job.layout
    return declared.names(path) || declared.namesBelow(path)
  }

  /** A link is kept, and made relative, only if its final target lies inside. */
  linkTarget({ real }: Member, text: string, top: string): string | undefined {
    const isInside = (path: string) => pathInside(top, path) !== undefined
    const final = ifFollowable(() => trace(real, this.#job.source.caller).real)
    if (final === undefined || !isInside(final)) return undefined
    const dir = paths.dirname(real)
    const named = paths.resolve(dir, text)
    return slashed(dir, isInside(named) && !CLIMBS_BACK.test(text) ? named : final) || '.'
  }
}
