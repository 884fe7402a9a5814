// Folds like entries of one directory into one line, in bounded memory.

import { dirname } from 'node:path'

export interface Group<T> {
  readonly first: T
  count: number
}

const MAX_GROUPS = 5000

export class Groups<T extends { path: string }> {
  readonly #groups = new Map<string, Group<T>>()
  total = 0

  /** Entries with the same directory and `kind` are alike. */
  add(item: T, kind: string): void {
    this.total++
    const key = `${kind} ${dirname(item.path)}`
    const group = this.#groups.get(key)
    if (group) group.count++
    else if (this.#groups.size < MAX_GROUPS) this.#groups.set(key, { first: item, count: 1 })
  }

  /** The largest first, then by path. */
  sorted(): Group<T>[] {
    return [...this.#groups.values()].sort((a, b) => b.count - a.count || (a.first.path < b.first.path ? -1 : 1))
  }
}
