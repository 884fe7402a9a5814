// Flushes many files, several at a time, since each flush mostly waits for the disk.

import { awaiting, runAsync, type Task } from './task.js'

const WIDTH = 8

export class Flusher {
  readonly #pending: Promise<void>[] = [];

  /** Starts a flush, and waits only if too many are under way. */
  *add(flush: Task<void>): Task<void> {
    const flushed = runAsync(flush)
    // It is awaited later, unless the work fails first.
    flushed.catch(() => {})
    this.#pending.push(flushed)
    if (this.#pending.length > WIDTH) yield* awaiting(() => this.#pending.shift() as Promise<void>)
  }

  /** Waits for them all, and then throws the first failure. */
  *drain(): Task<void> {
    const results = yield* awaiting(() => Promise.allSettled(this.#pending.splice(0)))
    for (const result of results) if (result.status === 'rejected') throw result.reason
  }
}
