// Counts what an export, an import or a copy has done, tells the caller, and stops when told to.

import { CALLBACK, FLAG, PARSED, type Schema, SIGNAL } from '../options.js'
import type { Policy } from '../policy/policy.js'
import { clock } from '../sys/loop.js'
import type { Task } from '../sys/task.js'
import type { Skipped, SkipReason } from './rules.js'

/** How far an export, an import or a copy has come. */
export interface ExportProgress {
  /** Files, directories and links, the top directory included. */
  entries: number
  /** The size of the files, uncompressed. */
  bytes: number
}

/** What an import or a copy did. */
export interface TransferResult extends ExportProgress {
  skipped: Skipped[]
}

/** What an export, an import and a copy all take. */
export interface TransferOptions {
  policy?: Policy
  /** Flushes the result to disk before returning. Default: true. */
  fsync?: boolean
  /** Called at the start, at most every 50 ms, and at the end. */
  onProgress?: (progress: ExportProgress) => void
  signal?: AbortSignal
}

export const TRANSFER_OPTIONS: Schema<TransferOptions> = {
  policy: PARSED,
  fsync: FLAG,
  onProgress: CALLBACK,
  signal: SIGNAL,
}

const PROGRESS_MS = 50

export class Meter {
  readonly signal: AbortSignal | undefined
  readonly #onProgress: TransferOptions['onProgress']
  readonly #result: TransferResult = { entries: 0, bytes: 0, skipped: [] }
  #reportedAt = Number.NEGATIVE_INFINITY

  constructor({ signal, onProgress }: TransferOptions) {
    signal?.throwIfAborted()
    this.signal = signal
    this.#onProgress = onProgress
  }

  count(entries: number, bytes: number): void {
    this.#result.entries += entries
    this.#result.bytes += bytes
    if (this.#onProgress && clock() - this.#reportedAt >= PROGRESS_MS) this.#report()
    this.signal?.throwIfAborted()
  }

  /** The same `write`, with its bytes counted. */
  counting(write: (bytes: Uint8Array) => Task<void>): (bytes: Uint8Array) => Task<void> {
    return (bytes) => {
      this.count(0, bytes.length)
      return write(bytes)
    }
  }

  skip(path: string, reason: SkipReason): void {
    this.#result.skipped.push({ path, reason })
  }

  #report(): void {
    this.#reportedAt = clock()
    this.#onProgress?.({ entries: this.#result.entries, bytes: this.#result.bytes })
  }

  /** Reports once more. It is the last moment at which the signal stops the work. */
  finish(): TransferResult {
    this.#report()
    this.signal?.throwIfAborted()
    return this.#result
  }
}
