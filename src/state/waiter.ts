// How a call waits for a lock that another thread or process holds: when it may break in, and when it must yield.

import type { Place } from '../core/index.js'
import * as sys from '../sys/fs.js'
import { succeeds } from '../sys/io.js'
import { clock } from '../sys/loop.js'
import { isSigned, livenessOf, looksAbsent } from '../sys/maker.js'
import { lookAfter } from '../sys/upkeep.js'
import { type Holder, heartbeatOf } from './lock-dir.js'
import { claimName } from './names.js'

/** A holder that can't be checked is replaced after this long without a heartbeat. */
const SILENCE_MS = 10_000

/** A holder that seems absent may be in a sandbox beside us, where it beats several times in this long. */
const ABSENCE_MS = 700

export const heartbeatMs = (): number => (looksAbsent() ? 150 : 1000)

/** The most that one look counts for. A longer gap was our own stall or the machine's sleep, and proves nothing. */
const MAX_GAP_MS = 250

const MAX_POLL_MS = 40

/** The names of this thread's own holds that went missing. One may turn up again in a directory that was renamed. */
export const lost = new Set<string>()

/** Judges a lock's holder, look by look. */
export class Watch {
  /** The holder is known to be alive, has been heard from, or took the lock while we watched. */
  hasShownLife = false
  #holder: Holder | undefined
  #heartbeat: number | undefined
  #silentMs = 0
  #lookedAt: number | undefined
  #since = 0

  /** Looks again, and says whether the holder is to be replaced. */
  isDead(lock: Place, holder: Holder | undefined): boolean {
    const [now, before] = [clock(), this.#lookedAt]
    const isNew = holder?.name !== this.#holder?.name || before === undefined
    this.#lookedAt = now
    this.#holder = holder
    if (isNew) {
      this.#since = now
      this.hasShownLife = before !== undefined && isSigned(holder?.name ?? '')
    }
    const liveness = holder?.name === undefined ? 'alive' : lost.has(holder.name) ? 'dead' : livenessOf(holder.name)
    if (holder?.name === undefined || liveness === 'alive') this.hasShownLife = true
    else if (liveness === 'dead') return true
    else {
      const heartbeat = heartbeatOf(lock, holder.name)
      const hasBeaten = !isNew && heartbeat !== this.#heartbeat
      this.hasShownLife ||= hasBeaten
      this.#heartbeat = heartbeat
      this.#silentMs = isNew || hasBeaten ? 0 : this.#silentMs + Math.min(now - (before ?? now), MAX_GAP_MS)
      return this.#silentMs >= (liveness === 'absent' ? ABSENCE_MS : SILENCE_MS)
    }
    return false
  }

  /** A lock that has been held for long is not about to be released, so it is looked at less often. */
  get pollMs(): number {
    return Math.min((clock() - this.#since) / 8, MAX_POLL_MS)
  }
}

/** A waiter claims its place only after this long, since handing a lock over costs more than keeping it for a while. */
const PATIENCE_MS = 25

/** How long a free lock is left to the waiter whose turn it is, who may have died or been stopped. */
const COURTESY_MS = 4 * MAX_POLL_MS

/**
 * Keeps waiters from starving. The one that has waited longest puts an empty directory beside the lock, dated with the
 * start of its wait, and the others leave a free lock to it. This is only good manners: exclusion never depends on it.
 */
export class Queueing implements Disposable {
  readonly #since = Date.now()
  readonly #started = clock()
  /** Our claim's path and its date, as the file system rounded it. */
  #own: { readonly path: string; readonly mtimeMs: number | undefined } | undefined
  #yielding: { readonly to: number; readonly since: number } | undefined
  #forget: (() => void) | undefined
  /** Whether this waiter's claim stood at the last look. */
  isNext = false

  /** The claim of a waiter that is ahead of us, if there is one. */
  #ahead(claim: Place): number | undefined {
    const date = claim.stat?.mtimeMs
    this.isNext = date !== undefined && date === this.#own?.mtimeMs
    if (date === undefined || this.isNext) return undefined
    return date <= this.#since || clock() - this.#started < PATIENCE_MS ? date : undefined
  }

  /** Whether to leave a free lock to another waiter. */
  yields(lock: Place): boolean {
    const claim = lock.dir.place(claimName(lock.name))
    const to = this.#ahead(claim)
    if (to === undefined) return false
    if (this.#yielding?.to !== to) this.#yielding = { to, since: clock() }
    // No wait began in the future, unless a clock has been set back.
    if (clock() - this.#yielding.since < COURTESY_MS && to < Date.now() + 1000) return true
    succeeds(() => sys.rmdir(claim.at))
    return false
  }

  /** For a lock that is held: claims the next turn, if we have waited longest. */
  stand(lock: Place): void {
    this.#yielding = undefined
    if (clock() - this.#started < PATIENCE_MS) return
    const claim = lock.dir.place(claimName(lock.name))
    if (this.#ahead(claim) !== undefined || this.isNext) return
    // Another waiter may be doing the same. The next look settles it.
    this.isNext = succeeds(() => {
      if (claim.stat) sys.rmdir(claim.at)
      sys.mkdir(claim.at, 0o700)
      sys.touch(claim.at, this.#since)
      this.#own = { path: claim.real, mtimeMs: sys.lstat(claim.at)?.mtimeMs }
    })
    this.#forget ??= lookAfter({ touch() {}, remove: () => this[Symbol.dispose]() })
  }

  [Symbol.dispose](): void {
    const own = this.#own
    this.#forget?.()
    if (own) succeeds(() => sys.lstat(own.path)?.mtimeMs === own.mtimeMs && sys.rmdir(own.path))
  }
}
