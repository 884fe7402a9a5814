// An audit and a repair are one pass; the repair reconciles each entry before it judges what remains.

import type { Stats } from 'node:fs'
import {
  isDue,
  isProtected,
  isSystem,
  type PathLike,
  type Proof,
  type Request,
  reconcileIfThere,
  reconcileInPlace,
  refuseProtected,
  request,
  whyUnchanged,
} from '../core/index.js'
import { codeOf, hasCode, PrivateFsError } from '../errors.js'
import { CALLBACK, FLAG, LIMIT, PARSED, readOptions, type Schema, SIGNAL } from '../options.js'
import { holdsStill } from '../policy/ancestry.js'
import { decideExisting, differs, permissions, userOf } from '../policy/decide.js'
import type { Kind } from '../policy/mode.js'
import type { Policy } from '../policy/policy.js'
import { isSnapshotName, isWorkingName } from '../state/names.js'
import { sweepEntry } from '../state/sweep.js'
import * as sys from '../sys/fs.js'
import { peek } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { isUniform, mountTable, mountTest } from '../sys/mounts.js'
import { canPin } from '../sys/pin.js'
import { isWindows } from '../sys/platform.js'
import { runAsync, type Task } from '../sys/task.js'
import { inside, OUTSIDE, type Reach } from './exposure.js'
import { type Issue, judge, type Standing, unseen } from './findings.js'
import { type Progress, type Report, Tally } from './report.js'
import { type Selected, type Selection, select } from './select.js'
import { type Entry, hasVanished, pathOf, type Visitor, walk, withRoot } from './walk.js'

/** What `auditTree` and `reconcileTree` take. */
export interface TreeOptions {
  policy?: Policy
  /** Entries that are neither looked at nor changed. */
  exclude?: Selection
  /** Shielded findings make `ok` false too. */
  strict?: boolean
  /** Default: 1000. */
  maxFindings?: number
  /** Called every few milliseconds, and once at the end. */
  onProgress?: (progress: Progress) => void
  signal?: AbortSignal
}

export const TREE_OPTIONS: Schema<TreeOptions> = {
  policy: PARSED,
  exclude: PARSED,
  strict: FLAG,
  maxFindings: LIMIT,
  onProgress: CALLBACK,
  signal: SIGNAL,
}

/** What a caller knows about a tree beyond the public options. Each test takes a path from the tree's root. */
export interface Job {
  readonly repair: boolean
  /** Entries that are open on purpose, and so are left like excluded ones. */
  readonly spared?: Pick<Selected, 'has' | 'leadsTo'>
  /** Those are all that other accounts need to reach, so no other directory has to let them in. */
  readonly knowsShares?: boolean
  /** What lies in a secret is one too, so it is not asked about. */
  readonly isSecret?: (relative: string) => boolean
  /** The links whose targets count as part of the tree. */
  readonly follows?: (relative: string) => boolean
  /** Enters only the root and the directories that lead to what is spared. */
  readonly onlyTowardsShares?: boolean
  readonly onIssue?: (issue: Issue) => void
  readonly onChange?: (path: string, before: Stats, after: Stats) => void
}

/** What a directory passes down to its entries. */
interface Level {
  /** Absent for the root. */
  readonly reach?: Reach
  readonly secret: boolean
  /** It is protected, or lies in a directory that is. */
  readonly guarded: boolean
  /** It can't be held, and the way to it from the root leads through a directory that another account can write. */
  readonly loose: boolean
  /** The last change to one of its files, where that stands for the next. */
  proof?: Proof
}

class Scan implements Visitor {
  readonly tally: Tally
  readonly signal: AbortSignal | undefined
  readonly #root: Request
  readonly #real: string
  readonly #job: Job
  readonly #onProgress: TreeOptions['onProgress']
  readonly #excluded: Selected
  readonly #isMount: (relative: string, stat: Stats) => boolean
  readonly #isSystemTree: boolean
  readonly #isUniform: boolean
  readonly #levels: Level[] = [{ secret: false, guarded: false, loose: false }]

  constructor(root: Request, real: string, stat: Stats, options: TreeOptions, job: Job) {
    this.tally = new Tally(options.maxFindings ?? 1000)
    this.signal = options.signal
    this.#root = root
    this.#real = real
    this.#job = job
    this.#onProgress = options.onProgress
    this.#excluded = select(root.path, 'exclude', options.exclude)
    const mounts = mountTable()
    this.#isMount = mountTest(real, stat, mounts)
    this.#isUniform = job.repair && isUniform(real, mounts)
    this.#isSystemTree = isSystem(root, real)
  }

  exclude(relative: string): boolean {
    return this.#job.spared?.has(relative) === true || this.#excluded.has(relative)
  }

  onRest(): void {
    this.#onProgress?.(this.tally.progress)
  }

  visit(entry: Entry): Task<void> | undefined {
    const level = this.#levels[entry.depth] as Level
    const sweeps = this.#job.repair && entry.depth > 0 && !level.guarded && !level.loose && isWorkingName(entry.name)
    return sweeps ? this.#sweep(entry, level) : this.#visit(entry, level)
  }

  *#sweep(entry: Entry, level: Level): Task<void> {
    yield* sweepEntry(this.#root, entry)
    if (sys.lstat(entry.at)) this.#visit(entry, level)
    else entry.enter = false
  }

  #visit(entry: Entry, level: Level): undefined {
    this.tally.scanned++
    if (entry.stat.isSymbolicLink()) return this.#visitLink(entry)
    const req = this.#requestFor(entry, entry.stat)
    const { reach } = level
    if (isWindows) {
      entry.enter = false
      return this.#add(unseen(req, entry, reach, 'unverified', { note: 'Windows has no mode bits' }))
    }
    if (this.#isMount(entry.relative, entry.stat)) return this.#visitMount(req, entry, reach)

    const standing = this.#standingOf(req, entry)
    const guarded = level.guarded || standing !== undefined
    const loose = level.loose || (!canPin() && entry.depth > 0 && !holdsStill(userOf(req), entry.stat, entry.dir.stat))
    const attempt = standing ? NO_NOTE : guarded ? GUARDED : this.#repair(req, entry, level, loose)
    if (!attempt) {
      // It has gone, and whatever has its name by now has not been judged.
      entry.enter = false
      return
    }
    this.#add(judge(req, entry, reach, { standing, note: attempt.note }))
    entry.enter &&= !this.#job.onlyTowardsShares || entry.depth === 0 || req.kind === 'parentOfShare'
    if (entry.enter)
      this.#levels[entry.depth + 1] = {
        reach: inside(reach ?? OUTSIDE, entry.stat),
        secret: req.secret,
        guarded,
        loose,
      }
  }

  unreadable(entry: Entry, error: unknown): void {
    // With nothing seen at all, a report would only pretend.
    if (this.tally.scanned === 1 && codeOf(error) === 'EACCES') throw error
    const req = this.#requestFor(entry, entry.stat)
    const context = { standing: this.#standingOf(req, entry), note: codeOf(error) }
    this.#add(unseen(req, entry, this.#levels[entry.depth]?.reach, 'unreadable', context))
  }

  #requestFor({ name, real, relative, depth }: Entry, stat: Stats): Request {
    const { path, options, policy, caller, host, kind, onVolume, keepsOwner } = this.#root
    const { isSecret } = this.#job
    return {
      path: path === this.#real ? real : pathOf(path, { relative }),
      options,
      policy,
      caller,
      host,
      kind: depth === 0 && kind !== 'dir' ? kind : stat.isDirectory() ? this.#directoryKind(relative) : 'file',
      secret: depth > 0 && (this.#levels[depth]?.secret || isSecret?.(relative) === true),
      follow: 'never',
      onVolume,
      neverWidens: true,
      // Root runs the contents of its own shell snapshot, so that stays root's.
      keepsOwner: keepsOwner || isSnapshotName(name),
    }
  }

  #directoryKind(relative: string): Kind {
    const { spared, knowsShares } = this.#job
    if (spared?.leadsTo(relative) || this.#excluded.leadsTo(relative)) return 'parentOfShare'
    return knowsShares && relative !== '' ? 'besideShare' : 'dir'
  }

  /** Outside a system tree, only a directory can be protected. */
  #standingOf(req: Request, { real, stat }: Entry): Standing | undefined {
    return this.#isSystemTree || (stat.isDirectory() && isProtected(req, real, stat)) ? 'protected' : undefined
  }

  #add(issue: Issue | undefined): undefined {
    if (!issue) return
    this.tally.add(issue)
    this.#job.onIssue?.(issue)
  }

  /** Updates the entry's stat. It returns nothing if the entry has vanished, and a note if the mode stayed. */
  #repair(req: Request, entry: Entry, level?: Level, loose = false): Attempt | undefined {
    const before = entry.stat
    if (!this.#job.repair || !isDue(before, decideExisting(req, before))) return NO_NOTE
    if (loose) return SWAPPABLE
    try {
      const done =
        req.follow === 'yes' ? reconcileIfThere(req) : reconcileInPlace(req, entry, before, 'reconcile', level?.proof)
      if (!done) return undefined
      const { stat, plan, denial } = done
      entry.stat = stat
      if (level && stat.isFile() && this.#isUniform) level.proof = { before, stat }
      if (differs(before, stat)) {
        this.tally.changed++
        this.#job.onChange?.(req.path, before, stat)
      }
      return permissions(stat) === plan.mode ? NO_NOTE : { note: whyUnchanged(denial) }
    } catch (error) {
      if (hasVanished(error)) return undefined
      if (hasCode(error, 'ERR_UNSAFE_ANCESTOR')) return SWAPPABLE
      // Any other refusal is for something that the finding itself says, such as a hard link.
      return error instanceof PrivateFsError ? NO_NOTE : { note: whyUnchanged(error) }
    }
  }

  #visitMount(req: Request, entry: Entry, reach: Reach | undefined): undefined {
    const context = { standing: 'mount' } as const
    const inner = entry.enter ? unseen(req, entry, reach, 'unverified', context) : undefined
    entry.enter = false
    this.#add(judge(req, entry, reach, context) ?? (inner?.exposure === 'shielded' ? undefined : inner))
  }

  #visitLink(link: Entry): undefined {
    const stat = this.#job.follows?.(link.relative) ? peek(link.at) : undefined
    if (!stat?.isFile() && !stat?.isDirectory()) return
    const req: Request = { ...this.#requestFor(link, stat), follow: 'yes' }
    const target = { ...link, stat }
    // The tree does not shield what a link leads to.
    if (this.#repair(req, target)) this.#add(judge(req, target, OUTSIDE, { standing: 'link' }))
  }
}

/** How a repair of one entry ended. */
interface Attempt {
  readonly note?: string
}

const NO_NOTE: Attempt = {}

const GUARDED: Attempt = { note: 'left because it lies in a protected directory' }

const SWAPPABLE: Attempt = { note: 'another account could swap it meanwhile' }

export const scan = (req: Request, options: TreeOptions, job: Job): Task<Report> =>
  withRoot(req, function* (place, stat) {
    const visitor = new Scan(req, place.real, stat, options, job)
    if (job.repair) refuseProtected(req, place.real, stat)
    yield* walk(place, stat, visitor)
    visitor.onRest()
    return yield* visitor.tally.report(options.strict)
  })

const scanTree = (dir: PathLike, options: TreeOptions | undefined, job: Job): Promise<Report> =>
  promised(() => {
    const req = request(dir, 'dir', readOptions(options, TREE_OPTIONS))
    return runAsync(scan(req, req.options, job), req.path)
  })

/** Reports what other accounts can get at in a tree. It changes nothing, follows no link and enters no other mount. */
export function auditTree(dir: PathLike, options?: TreeOptions): Promise<Report> {
  return scanTree(dir, options, { repair: false })
}

/** Narrows every entry of a tree to the policy, and reports what remains. Hard-linked and foreign files are left. */
export function reconcileTree(dir: PathLike, options?: TreeOptions): Promise<Report> {
  return scanTree(dir, options, { repair: true })
}
