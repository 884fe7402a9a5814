// Decides what stays out of one export.

import type { Stats } from 'node:fs'
import { isHardLinked, type Request, type Traced, trace } from '../core/index.js'
import { isSnapshotName, isWorkingName } from '../state/names.js'
import { identityOf } from '../sys/io.js'
import { fold, paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { belongsTo, isWithin, joinNames, pathInside, type Selected } from '../tree/select.js'
import { type Entry, pathOf, walkFrom } from '../tree/walk.js'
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
  *findAliases(): Task<void> {
    const { source, layout, include } = this.#job
    for (const relative of layout.secrets.filter((secret) => !include.names(secret))) {
      const path = pathOf(source.path, { relative })
      if (this.#note(path, 'secret')?.isDirectory()) yield* this.#search(path, relative, 'secret')
    }
    yield* this.#search(source.path, '')
  }

  /** Notes the aliases of the credentials in a directory or, given `all`, of everything in it. */
  #search(dir: string, prefix: string, all?: Sensitive): Task<void> {
    const { source, include, signal } = this.#job
    const visit = (entry: Entry): Task<void> | undefined => {
      const { name, stat } = entry
      if (!stat.isSymbolicLink() && !isHardLinked(stat)) return undefined
      const [path, relative] = [pathOf(dir, entry), joinNames(prefix, entry.relative)]
      const why = all ?? (isCredential(name) && !include.names(relative) ? 'credential' : undefined)
      if (why) this.#note(path, why)
      return !why && this.follows(relative) && this.#target(path)?.stat?.isDirectory()
        ? this.#search(path, relative)
        : undefined
    }
    // The second pass reports what can't be read, if it matters.
    return walkFrom({ ...source, path: dir }, { visit, unreadable() {}, signal })
  }

  #target(path: string): Traced | undefined {
    try {
      return trace(path, this.#job.source.caller)
    } catch {
      // The app could not have stored anything behind a link that we may not follow.
      return undefined
    }
  }

  #note(path: string, why: Sensitive): Stats | undefined {
    const { real, stat } = this.#target(path) ?? {}
    // A link to the source, or above it, does not make everything a secret.
    if (
      !real ||
      (stat?.isDirectory() && pathInside(real, this.#target(this.#job.source.path)?.real ?? '') !== undefined)
    )
      return undefined
    if (!this.#targets.has(fold(real))) this.#targets.set(fold(real), why)
    if (stat?.isFile() && !this.#inodes.has(identityOf(real, stat))) this.#inodes.set(identityOf(real, stat), why)
    return stat
  }

  #sensitive({ name, path, real, at, stat }: Member): Sensitive | undefined {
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
    return stat.isFile() && stat.nlink > 1 ? this.#inodes.get(identityOf(at, stat)) : undefined
  }

  #reason(member: Member): SkipReason | undefined {
    const { layout, include, exclude, output } = this.#job
    const { name, path, real } = member
    if (real === output) return 'export'
    if (isWorkingName(name) && !isSnapshotName(name)) return 'staged'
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

  follows(path: string): boolean {
    return [...this.#job.layout.declared].some((name) => isWithin(name, fold(path)))
  }
}
