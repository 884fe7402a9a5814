// The audit as people read it.

import type { Stats } from 'node:fs'
import { dirname, relative, sep } from 'node:path'
import { changes, decideExisting } from '../policy/decide.js'
import { describePolicy } from '../policy/describe.js'
import type { Policy, PolicySource } from '../policy/policy.js'
import { octal, printable, quote } from '../text.js'
import type { Exposure } from '../tree/exposure.js'
import { EXPOSURES, type Issue, problemText, RANKS, rank } from '../tree/findings.js'
import { commandsFor, remedyFor } from '../tree/remedy.js'
import type { Report } from '../tree/report.js'
import { pathInside } from '../tree/select.js'
import { type Group, Groups } from './groups.js'
import { count, style } from './terminal.js'

interface Change {
  readonly path: string
  readonly before: Stats
  readonly after: Stats
}

export interface Run {
  readonly dir: string
  readonly policy: Policy
  readonly source: PolicySource
  /** Absolute paths. */
  readonly excluded: readonly string[]
  /** The command line that repairs this tree, unless that is what has just run or it would be refused. */
  readonly fixCommand: string | undefined
}

const MAX_LINES = 20

const HEADINGS: Readonly<Record<Exposure, string>> = {
  listable: style('red', 'Exposed: other accounts can find these by listing'),
  'by-name': style('yellow', 'Exposed by name: other accounts can open these if they guess the name'),
  shielded: style('cyan', 'Shielded: a closed directory keeps other accounts away from these'),
}

/** The mode that --fix would give the entry, if it could. */
function repairedMode({ code, rule, stat, standing }: Issue): number | undefined {
  const possible = code === 'open-mode' && !standing && (rule.caller === 0 || rule.caller === stat.uid)
  const plan = decideExisting(rule, stat)
  return possible && (stat.isFile() || stat.isDirectory()) && changes(stat, plan) ? plan.mode : undefined
}

const modes = (before: number, after?: number): string =>
  `${octal(before)}${after === undefined || octal(after) === octal(before) ? '' : ` -> ${octal(after)}`}`.padEnd(12)

export class AuditReport {
  readonly #run: Run
  readonly #changes = new Groups<Change>()
  /** By rank, so that no flood of mild findings can crowd out a bad one. */
  readonly #issues = Array.from({ length: RANKS }, () => new Groups<Issue>())
  readonly #unchecked = new Groups<Issue>()
  /** Directories that hold something that no remedy may match. */
  readonly #delicate = new Set<string>()

  constructor(run: Run) {
    this.#run = run
  }

  readonly onChange = (path: string, before: Stats, after: Stats): void => {
    this.#changes.add({ path, before, after }, `${before.mode} ${after.mode} ${before.uid} ${path === this.#run.dir}`)
  }

  readonly onIssue = (issue: Issue): void => {
    const { code, stat, rule, path, note, standing } = issue
    const kind = `${code} ${stat.mode} ${stat.uid} ${stat.gid} ${rule.kind} ${note} ${standing} ${path === this.#run.dir}`
    const groups = code === 'unverified' ? this.#unchecked : this.#issues[rank(issue)]
    groups?.add(issue, kind)
    if (standing) this.#delicate.add(dirname(path))
  }

  lines(report: Report): string[] {
    const sections = [this.#changed()]
    let exposed = 0
    let repairable = false
    const byRank = this.#issues.map((each) => ({ total: each.total, groups: each.sorted() }))
    for (const exposure of EXPOSURES) {
      const ranks = byRank.filter((each) => each.groups[0]?.first.exposure === exposure)
      const groups = ranks.flatMap((each) => each.groups)
      const total = ranks.reduce((sum, each) => sum + each.total, 0)
      if (exposure !== 'shielded') exposed += total
      repairable ||= groups.some(({ first }) => first.code === 'stale-temp' || repairedMode(first) !== undefined)
      sections.push(section(HEADINGS[exposure], groups, total, (group) => this.#issueLines(group)))
    }
    const unchecked = this.#unchecked
    sections.push(
      section(style('yellow', 'Not checked'), unchecked.sorted(), unchecked.total, (group) => this.#issueLines(group)),
    )
    const { dir, policy, source, fixCommand } = this.#run
    return [
      `${style('bold', 'Audit of')} ${printable(dir)}`,
      `${style('bold', 'Policy:')}  ${describePolicy(policy, source)}`,
      ...sections.flat(),
      // The walk's findings have come one by one, so these are the others.
      ...report.findings.flatMap(({ message }) => ['', message]),
      '',
      summary(report, exposed, unchecked.total),
      ...(fixCommand && repairable ? [`To narrow the modes: ${style('bold', fixCommand)}`] : []),
    ]
  }

  #name(path: string, stat: Stats, n: number): string {
    const shown = (each: string, slash: boolean) => printable(relative(this.#run.dir, each) || '.') + (slash ? sep : '')
    if (n === 1) return shown(path, stat.isDirectory())
    return `${stat.isDirectory() ? count(n, 'directory', 'directories') : count(n, 'file')} in ${shown(dirname(path), true)}`
  }

  #changed(): string[] {
    return section(style('green', 'Fixed'), this.#changes.sorted(), this.#changes.total, ({ first, count }) => {
      const { path, before, after } = first
      const owner = before.uid === after.uid ? '' : `  (now owned by uid ${after.uid})`
      return [`  ${modes(before.mode, after.mode)}  ${this.#name(path, after, count)}${owner}`]
    })
  }

  #issueLines({ first, count }: Group<Issue>): string[] {
    const remedy = count === 1 ? remedyFor(first) : this.#groupRemedy(first)
    const after = this.#run.fixCommand ? repairedMode(first) : undefined
    const what = problemText(first, count === 1 ? 'it' : 'them')
    const line = `  ${modes(first.stat.mode, after)}  ${style('bold', this.#name(first.path, first.stat, count))}  (${what})`
    return remedy ? [line, style('dim', `${' '.repeat(16)}${remedy}`)] : [line]
  }

  /** A find command that matches the group, and nothing that was excluded or must be left. */
  #groupRemedy(issue: Issue): string | undefined {
    const { path, code, rule, stat } = issue
    const dir = dirname(path)
    const actions = commandsFor(issue).map((command) => ` -exec ${command} {} +`)
    // No test of find's could tell a leftover from what a live process has there.
    const special = code === 'stale-temp' || (!stat.isFile() && !stat.isDirectory())
    if (actions.length === 0 || special || rule.kind === 'parentOfShare' || this.#delicate.has(dir)) return undefined
    const spared = this.#run.excluded.flatMap((each) => pathInside(dir, each)?.split('/')[0] || [])
    const tests = [
      ...spared.map((name) => `! -name ${quote(name.replace(/[*?[\\]/g, '\\$&'))}`),
      stat.isFile() ? '-type f -links 1' : '-type d',
      `-user ${stat.uid} -perm ${octal(stat.mode)}`,
    ]
    return `find ${quote(dir + sep)} -mindepth 1 -maxdepth 1 ${tests.join(' ')}${actions.join('')}`
  }
}

function section<T>(
  heading: string,
  groups: Group<T>[],
  total: number,
  render: (group: Group<T>) => string[],
): string[] {
  if (total === 0) return []
  const shown = groups.slice(0, MAX_LINES)
  const rest = total - shown.reduce((sum, group) => sum + group.count, 0)
  return [
    '',
    heading,
    ...shown.flatMap(render),
    ...(rest > 0 ? [`  and ${count(rest, 'more entry', 'more entries')}`] : []),
  ]
}

function summary({ ok, scanned, changed, total }: Report, exposed: number, unchecked: number): string {
  const shielded = total - exposed - unchecked
  const isUnknown = exposed === 0 && unchecked > 0
  const parts = [
    `${count(scanned, 'entry', 'entries')} scanned`,
    changed > 0 && count(changed, 'fixed', 'fixed'),
    !isUnknown && count(exposed, 'exposed', 'exposed'),
    shielded > 0 && count(shielded, 'shielded', 'shielded'),
    unchecked > 0 && count(unchecked, 'not checked', 'not checked'),
  ]
  const verdict = ok ? style('green', 'OK') : isUnknown ? style('yellow', 'NOT CHECKED') : style('red', 'NOT PRIVATE')
  return `${verdict}: ${parts.filter(Boolean).join(', ')}.`
}
