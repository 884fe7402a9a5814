// An audit and a repair are one pass; the repair narrows each entry before it judges what remains.

import type { Stats } from 'node:fs'
import { isSystem, refuseProtected } from '../core/check.js'
import type { Place } from '../core/dir.js'
import { isSnapshotName } from '../core/names.js'
import { whyUnchanged } from '../core/refusals.js'
import { type PathLike, type Request, request } from '../core/request.js'
import { Pace, runAsync, type Task } from '../core/task.js'
import { checkOptions, codeOf, limit } from '../errors.js'
import { isWindows } from '../node.js'
import { differs, isVolume } from '../policy/decide.js'
import { describeHost } from '../policy/host.js'
import { GROUP_AND_OTHER, type Kind, type Rule } from '../policy/mode.js'
import type { Policy } from '../policy/policy.js'
import { type Host, tierOf } from '../policy/protected.js'
import { type Exposure, exposureOf, exposureOfRoot, inside, OUTSIDE, type Reach } from './exposure.js'
import { describe, type Finding, type Issue, openBits, problemOf, RANKS, rank } from './findings.js'
import { mountTest } from './mounts.js'
import { repair } from './repair.js'
import { type Selection, select, selectShared } from './select.js'
import { type Entry, hasVanished, pathOf, walk, withRoot } from './walk.js'

/** How far a walk has come. */
export interface Progress {
  /** Entries looked at, the directory itself included. */
  scanned: number
  /** Entries whose mode or owner was changed. */
  changed: number
  /** All findings, also those past `maxFindings`. */
  total: number
}

/** The result of an audit or a repair. */
export interface Report extends Progress {
  /** No finding is exposed or, with `strict`, there is no finding at all. */
  ok: boolean
  /** The worst first. */
  findings: Finding[]
}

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

/** What the home and the command know beyond the public options. */
export interface Job {
  readonly repair: boolean
  /** The root is a home, which keeps its home mode and is left if it is a volume. */
  readonly home?: boolean
  readonly isSecret?: (relative: string) => boolean
  /** For a link that is a declared secret: its target, repaired first if that is the job. */
  readonly secretTarget?: (relative: string, repair: boolean) => Stats | undefined
  /** Relative paths that are shared on purpose. */
  readonly shared?: readonly string[]
  readonly maxDepth?: number
  /** Root's entries are left and reported, rather than handed to the policy's owner. */
  readonly keepOwners?: boolean
  readonly onIssue?: (issue: Issue) => void
  readonly onChange?: (path: string, before: Stats, after: Stats) => void
}

/** What a directory passes down to its entries. */
interface Level {
  readonly reach: Reach
  /** It is protected, or lies in a directory that is. */
  readonly guarded: boolean
}

const MOUNT = 'a mount point, which is not entered'
const LINKED = 'this is the target of a link'
const VANISHED = 'vanished'

const TOP: Level = { reach: OUTSIDE, guarded: false }

/** Keeps the worst `max` issues, however many there are. */
function collector(max: number) {
  const byRank = Array.from({ length: RANKS }, (): Issue[] => [])
  return {
    add(issue: Issue): void {
      const bucket = byRank[rank(issue)]
      if (bucket && bucket.length < max) bucket.push(issue)
    },
    worst: (): Issue[] => byRank.flat().slice(0, max),
  }
}

function* scanRoot(req: Request, place: Place, stat: Stats, options: TreeOptions, job: Job): Task<Report> {
  const { policy, caller } = req
  const excluded = select(req.path, 'exclude', options.exclude)
  const shared = selectShared(req.path, job.shared ?? [])
  const issues = collector(limit('maxFindings', options.maxFindings, 1000))
  if (job.repair) refuseProtected(req, place.real, stat)

  const report: Report = { ok: true, scanned: 0, changed: 0, total: 0, findings: [] }
  const progress = () => options.onProgress?.({ scanned: report.scanned, changed: report.changed, total: report.total })
  const isMount = mountTest(place.real, stat)
  const isSystemTree = isSystem(req, place.real)
  const onVolume = job.home && isVolume(req, stat)
  const levels: Level[] = [TOP]
  let host: Host | undefined

  /** Outside a system tree, only a directory can be protected. */
  function isProtected(entry: Entry): boolean {
    if (isSystemTree || !entry.stat.isDirectory()) return isSystemTree
    host ??= describeHost(policy)
    return tierOf(entry.real, entry.stat, policy.container, host) !== undefined
  }

  function ruleFor({ stat, depth, relative }: Entry): Rule {
    let kind: Kind = 'file'
    if (depth === 0 && job.home) kind = 'home'
    else if (stat.isDirectory()) kind = shared.leadsTo(relative) || excluded.leadsTo(relative) ? 'parentOfShare' : 'dir'
    return { policy, caller, kind, onVolume, secret: depth > 0 && job.isSecret?.(relative) === true }
  }

  function found(entry: Entry, rule: Rule, code: Issue['code'], exposure: Exposure, note?: string): void {
    const untouchable = note === MOUNT || note === LINKED || isProtected(entry)
    const issue = { path: pathOf(req.path, entry), code, exposure, rule, stat: entry.stat, note, untouchable }
    report.total++
    report.ok &&= exposure === 'shielded' && !options.strict
    issues.add(issue)
    job.onIssue?.(issue)
  }

  /** Returns why the entry could not be narrowed, if it could not. */
  function narrow(entry: Entry, rule: Rule): string | undefined {
    const before = entry.stat
    let note: string | undefined
    try {
      // Root runs the contents of its own shell snapshot, so that stays root's.
      note = repair(entry, rule, job.keepOwners === true || isSnapshotName(entry.name))
    } catch (error) {
      return hasVanished(error) ? VANISHED : whyUnchanged(error)
    }
    if (differs(before, entry.stat)) {
      report.changed++
      job.onChange?.(pathOf(req.path, entry), before, entry.stat)
    }
    return note
  }

  /** Returns whether there was a finding. */
  function judge(entry: Entry, rule: Rule, reach: Reach, note?: string): boolean {
    const code = problemOf(rule, entry.name, entry.stat)
    if (!code) return false
    const bits = code === 'open-mode' || code === 'hard-link' ? openBits(rule, entry.stat) : GROUP_AND_OTHER
    const exposure = entry.depth === 0 ? exposureOfRoot(bits) : exposureOf(reach, entry.stat, bits, policy.managed)
    found(entry, rule, code, exposure, note)
    return true
  }

  /** How far others get into a directory that the walk has not seen the inside of. */
  const exposureInside = (reach: Reach, { stat }: Entry): Exposure =>
    exposureOf(inside(reach, stat), stat, GROUP_AND_OTHER, policy.managed)

  function visitMount(entry: Entry, rule: Rule, reach: Reach): undefined {
    const exposure = entry.enter ? exposureInside(reach, entry) : 'shielded'
    entry.enter = false
    if (!judge(entry, rule, reach, MOUNT) && exposure !== 'shielded') found(entry, rule, 'unverified', exposure, MOUNT)
  }

  function visitLink(entry: Entry): undefined {
    const before = job.secretTarget?.(entry.relative, false)
    if (!before?.isFile() && !before?.isDirectory()) return
    const stat = job.secretTarget?.(entry.relative, job.repair) ?? before
    if (differs(before, stat)) report.changed++
    // The tree does not shield what a link leads to.
    judge({ ...entry, stat }, ruleFor({ ...entry, stat }), OUTSIDE, LINKED)
  }

  function visit(entry: Entry): undefined {
    report.scanned++
    if (entry.stat.isSymbolicLink()) return visitLink(entry)
    const rule = ruleFor(entry)
    if (isWindows) {
      entry.enter = false
      return void found(entry, rule, 'unverified', 'listable', 'Windows has no mode bits')
    }
    const { reach, guarded: above } = levels[entry.depth] ?? TOP
    if (isMount(entry.relative, entry.stat)) return visitMount(entry, rule, reach)
    const guarded = above || (job.repair && isProtected(entry))
    const note = job.repair && !guarded ? narrow(entry, rule) : undefined
    if (note !== VANISHED) judge(entry, rule, reach, note)
    entry.enter &&= entry.depth !== job.maxDepth
    if (entry.enter) levels[entry.depth + 1] = { reach: inside(reach, entry.stat), guarded }
  }

  function unreadable(entry: Entry, error: unknown): void {
    // With nothing seen at all, a report would only pretend.
    if (report.scanned === 1 && codeOf(error) === 'EACCES') throw error
    found(entry, ruleFor(entry), 'unreadable', exposureInside((levels[entry.depth] ?? TOP).reach, entry), codeOf(error))
  }

  const exclude = (relative: string) => (shared.has(relative) && !job.isSecret?.(relative)) || excluded.has(relative)
  yield* walk(place, stat, { visit, unreadable, exclude, onRest: progress, signal: options.signal })
  progress()
  const pace = new Pace()
  for (const issue of issues.worst()) {
    report.findings.push(describe(issue))
    if (pace.due) yield* pace.rest()
  }
  return report
}

export const scan = (req: Request, options: TreeOptions, job: Job): Task<Report> =>
  withRoot(req, (place, stat) => scanRoot(req, place, stat, options, job))

export async function scanTree(dir: PathLike, options: TreeOptions, job: Job): Promise<Report> {
  checkOptions(options)
  const req = request(dir, 'dir', { policy: options.policy })
  return runAsync(scan(req, options, job), req.path)
}

/** Reports what other accounts can get at in a tree. It changes nothing, follows no link and enters no other mount. */
export function auditTree(dir: PathLike, options: TreeOptions = {}): Promise<Report> {
  return scanTree(dir, options, { repair: false })
}

/** Narrows every entry of a tree to the policy, and reports what remains. Hard-linked and foreign files are left. */
export function reconcileTree(dir: PathLike, options: TreeOptions = {}): Promise<Report> {
  return scanTree(dir, options, { repair: true })
}
