// What an audit or a repair gives back.

import type { PolicySource } from '../policy/policy.js'
import { Pace } from '../sys/loop.js'
import type { Task } from '../sys/task.js'
import { describe, type Finding, type Issue, RANKS, rank } from './findings.js'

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
  /** In a report about a home: where the policy came from. */
  policySource?: PolicySource
}

/** Counts every issue and keeps the worst `max`, however many there are. */
export class Tally {
  scanned = 0
  changed = 0
  #total = 0
  #exposed = false
  readonly #max: number
  readonly #byRank = Array.from({ length: RANKS }, (): Issue[] => [])

  constructor(max: number) {
    this.#max = max
  }

  add(issue: Issue): void {
    this.#total++
    this.#exposed ||= issue.exposure !== 'shielded'
    const bucket = this.#byRank[rank(issue)]
    if (bucket && bucket.length < this.#max) bucket.push(issue)
  }

  get progress(): Progress {
    return { scanned: this.scanned, changed: this.changed, total: this.#total }
  }

  *report(strict: boolean | undefined): Task<Report> {
    const findings: Finding[] = []
    const pace = new Pace()
    for (const issue of this.#byRank.flat().slice(0, this.#max)) {
      findings.push(describe(issue))
      if (pace.due) yield* pace.rest()
    }
    return { ok: strict ? this.#total === 0 : !this.#exposed, ...this.progress, findings }
  }
}
