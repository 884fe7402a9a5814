// Decides what stays out of one export.

import type { Stats } from 'node:fs'
import type { Place } from '../../core/locate.js'
import { isStagedName } from '../../core/names.js'
import type { Request } from '../../core/request.js'
import type { Task } from '../../core/task.js'
import { trace } from '../../core/trace.js'
import { paths } from '../../node.js'
import { belongsTo, fold, isWithin, type Selected } from '../../tree/select.js'
import { type Entry, pathOf, walk, withRoot } from '../../tree/walk.js'
import {
  isCredential,
  isSidecar,
  type Member,
  reasonByContents,
  reasonByOrigin,
  type SkipReason,
  withoutEditorMarks,
} from './rules.js'

/** What a home knows about its names, each a path from the source. */
export interface Layout {
  readonly secrets: readonly string[]
  /** Links among these, or on the way to them, are followed. */
  readonly declared: ReadonlySet<string>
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

type Sensitive = 'secret' | 'credential'

const identity = ({ dev, ino }: Stats): string => `${dev}:${ino}`

export class Selector {
  readonly #job: Choices
  /** Where secrets and credentials really are, by real path and, for hard links, by inode. */
  readonly #targets = new Map<string, Sensitive>()
  readonly #inodes = new Map<string, Sensitive>()
  /** Left-out directories that are entered only because `include` names something in them. */
  readonly #passedThrough = new Map<string, SkipReason>()

  constructor(job: Choices) {
    this.#job = job
  }

  /** A first pass, since the other name of a credential may well come before the one that gives it away. */
  *findAliases(place: Place, stat: Stats): Task<void> {
    const { source, layout, exclude, include } = this.#job
    for (const relative of layout.secrets.filter((secret) => !include.names(secret))) {
      const req = { ...source, path: pathOf(source.path, { relative }) }
      if (!this.#note(req.path, 'secret')?.isDirectory()) continue
      yield* withRoot(req, (top, topStat) => this.#search(top, topStat, () => 'secret'))
    }
    yield* this.#search(place, stat, (entry) => {
      const { name, relative } = entry
      entry.enter &&= relative !== layout.cache && !exclude.names(relative)
      return !entry.enter && isCredential(name) && !include.names(relative) ? 'credential' : undefined
    })
  }

  #search(place: Place, stat: Stats, judge: (entry: Entry) => Sensitive | undefined): Task<void> {
    return walk(this.#job.source, place, stat, {
      visit: (entry): undefined => {
        const why = judge(entry)
        const aliased = entry.stat.isSymbolicLink() || (entry.stat.isFile() && entry.stat.nlink > 1)
        if (why && aliased) this.#note(pathOf(place.real, entry), why)
      },
      // The second pass reports it, if it matters.
      unreadable() {},
      signal: this.#job.signal,
    })
  }

  #note(path: string, why: Sensitive): Stats | undefined {
    try {
      const { real, stat } = trace(path, this.#job.source.caller)
      if (!this.#targets.has(fold(real))) this.#targets.set(fold(real), why)
      if (stat?.isFile() && !this.#inodes.has(identity(stat))) this.#inodes.set(identity(stat), why)
      return stat
    } catch {
      // The app could not have stored anything behind a link that we may not follow.
      return undefined
    }
  }

  #sensitive({ name, path, real, stat }: Member): Sensitive | undefined {
    const { layout, include } = this.#job
    const named = fold(withoutEditorMarks(path))
    if (
      layout.secrets.some(
        (secret) => belongsTo(named, fold(secret)) && !(isWithin(path, secret) && include.names(secret)),
      )
    )
      return 'secret'
    const actual = fold(withoutEditorMarks(real))
    for (const [target, why] of this.#targets) if (belongsTo(actual, target)) return why
    // The target of a followed link has two names.
    if (isCredential(name) || isCredential(paths.posix.basename(path))) return 'credential'
    return stat.nlink > 1 ? this.#inodes.get(identity(stat)) : undefined
  }

  #reason(member: Member): SkipReason | undefined {
    const { layout, include, exclude, output } = this.#job
    const { name, path, real } = member
    if (real === output) return 'export'
    if (isStagedName(name)) return 'staged'
    if (isSidecar(member)) return 'sidecar'
    if (include.names(path)) return undefined
    const sensitive = this.#sensitive(member)
    // A broad predicate, such as "every .json", was not written with the declared secrets in mind.
    if (sensitive === 'secret') return sensitive
    if (include.has(path)) return undefined
    if (sensitive) return sensitive
    if (path === layout.cache) return 'cache'
    if (exclude.has(path)) return 'excluded'
    return reasonByOrigin(member) ?? this.#passedThrough.get(paths.posix.dirname(path)) ?? reasonByContents(member)
  }

  /** Why the member is left out, with everything below it, if it is. */
  leftOut(member: Member): SkipReason | undefined {
    const reason = member.path ? this.#reason(member) : undefined
    if (!reason || !member.enter || !this.#job.include.leadsTo(member.path)) return reason
    this.#passedThrough.set(member.path, reason)
    return undefined
  }

  follows({ path }: Member): boolean {
    return [...this.#job.layout.declared].some((name) => isWithin(name, fold(path)))
  }
}
