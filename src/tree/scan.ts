// An audit and a repair are one pass; the repair narrows each entry before it judges what remains.

import type { Stats } from 'node:fs'
import { protectionOf, refuseProtected } from '../core/admit.js'
import type { Place } from '../core/locate.js'
import { isSnapshotName } from '../core/names.js'
import { type PathLike, type Request, request } from '../core/request.js'
import { Pace, runAsync, type Task } from '../core/task.js'
import { hasCode, limit } from '../errors.js'
import { isWindows } from '../node.js'
import { describeHost } from '../policy/host.js'
import { GROUP_AND_OTHER, type Kind, type Rule } from '../policy/mode.js'
import type { Policy } from '../policy/policy.js'
import { type Host, tierOf } from '../policy/protected.js'
import { type Exposure, exposureOf, exposureOfRoot, inside, OUTSIDE, type Reach } from './exposure.js'
import { describe, type Finding, type Issue, openBits, problemOf, RANKS, rank } from './findings.js'
import { mountTest } from './mounts.js'
import { repair } from './repair.js'
import { type Selection, select } from './select.js'
import { type Entry, pathOf, walk, withRoot } from './walk.js'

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
  /** Relative paths that are shared on purpose. */
  readonly shared?: readonly string[]
  readonly maxDepth?: number
  /** Root's entries are not handed to the policy's owner. */
  readonly keepOwners?: boolean
  readonly onIssue?: (issue: Issue, word: (issue: Issue) => Finding) => void
  readonly onChange?: (path: string, before: Stats, after: Stats) => void
}

/** What a directory passes down to its entries. */
interface Level {
  readonly reach: Reach
  /** It is protected, or lies in a directory that is. */
  readonly guarded: boolean
}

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
  const shared = select(req.path, 'shared', job.shared)
  const issues = collector(limit('maxFindings', options.maxFindings, 1000))
  if (job.repair) refuseProtected(req, place.real, stat)

  const report: Report = { ok: true, scanned: 0, changed: 0, total: 0, findings: [] }
  const progress = () => options.onProgress?.({ scanned: report.scanned, changed: report.changed, total: report.total })
  const isMount = mountTest(place.real, stat)
  const levels: Level[] = [TOP]
  let host: Host | undefined
  let isSystemTree: boolean | undefined

  function isProtected(path: string, entry: Stats): boolean {
    host ??= describeHost(policy)
    return tierOf(place.real + path.slice(req.path.length), entry, policy.container, host) !== undefined
  }

  function word(issue: Issue): Finding {
    isSystemTree ??= protectionOf(req, place.real, stat) === 'system'
    return describe(issue, isSystemTree || isProtected(issue.path, issue.stat))
  }

  function ruleFor({ stat, depth, relative }: Entry): Rule {
    let kind: Kind = 'file'
    if (depth === 0 && job.home) kind = 'home'
    else if (stat.isDirectory()) kind = shared.leadsTo(relative) || excluded.leadsTo(relative) ? 'passage' : 'dir'
    return { policy, caller, kind, secret: depth > 0 && job.isSecret?.(relative) === true }
  }

  function found(entry: Entry, rule: Rule, code: Issue['code'], exposure: Exposure, error?: unknown): void {
    const issue = { path: pathOf(req.path, entry), code, exposure, rule, stat: entry.stat, error }
    report.total++
    report.ok &&= exposure === 'shielded' && !options.strict
    issues.add(issue)
    job.onIssue?.(issue, word)
  }

  /** Returns false if the entry has vanished. */
  function narrow(entry: Entry, rule: Rule): boolean {
    const before = entry.stat
    try {
      // Root runs the contents of its own shell snapshot, so that stays root's.
      repair(entry, rule, job.keepOwners === true || isSnapshotName(entry.name))
    } catch (error) {
      return !hasCode(error, 'ENOENT', 'ENOTDIR')
    }
    if (before.mode !== entry.stat.mode || before.uid !== entry.stat.uid || before.gid !== entry.stat.gid) {
      report.changed++
      job.onChange?.(pathOf(req.path, entry), before, entry.stat)
    }
    return true
  }

  function judge(entry: Entry, rule: Rule, reach: Reach): void {
    const code = problemOf(rule, entry.name, entry.stat)
    if (!code) return
    const bits = code === 'open-mode' || code === 'hard-link' ? openBits(rule, entry.stat) : GROUP_AND_OTHER
    found(
      entry,
      rule,
      code,
      entry.depth === 0 ? exposureOfRoot(bits) : exposureOf(reach, entry.stat, bits, policy.managed),
    )
  }

  function visit(entry: Entry): undefined {
    report.scanned++
    const rule = ruleFor(entry)
    if (isWindows) {
      entry.enter = false
      return void found(entry, rule, 'unverified', 'listable')
    }
    const { reach, guarded: above } = levels[entry.depth] ?? TOP
    const mount = isMount(entry.relative, entry.stat)
    const guarded = above || (job.repair && entry.enter && isProtected(pathOf(req.path, entry), entry.stat))
    if (job.repair && !guarded && !mount && !narrow(entry, rule)) return
    judge(entry, rule, reach)
    entry.enter &&= !mount && entry.depth !== job.maxDepth
    if (entry.enter) levels[entry.depth + 1] = { reach: inside(reach, entry.stat), guarded }
  }

  yield* walk(req, place, stat, {
    visit,
    unreadable(entry, error) {
      const { reach } = levels[entry.depth + 1] ?? TOP
      found(entry, ruleFor(entry), 'unreadable', exposureOf(reach, entry.stat, GROUP_AND_OTHER, policy.managed), error)
    },
    exclude: (relative) => shared.has(relative) || excluded.has(relative),
    onRest: progress,
    signal: options.signal,
  })
  progress()
  const pace = new Pace()
  for (const issue of issues.worst()) {
    report.findings.push(word(issue))
    if (pace.due) yield* pace.rest()
  }
  return report
}

export const scan = (req: Request, options: TreeOptions, job: Job): Task<Report> =>
  withRoot(req, (place, stat) => scanRoot(req, place, stat, options, job))

export async function scanTree(dir: PathLike, options: TreeOptions, job: Job): Promise<Report> {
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
