// Within a thread, calls on one file take effect in the order in which they were made, however the path is spelled.
// Each file that has promise calls in progress has a lane of turns. A Sync call can't wait, and takes no turn.

import { systemError } from '../errors.js'
import * as sys from '../sys/fs.js'
import { identityOf, isSameEntry } from '../sys/io.js'
import { abortable, breathe, sleep } from '../sys/loop.js'
import { child } from '../sys/platform.js'
import { type Slot, Slots } from '../sys/slots.js'
import { awaiting, canWait, runAsync, type Task } from '../sys/task.js'
import { caseless } from '../text.js'
import type { Place } from './dir.js'
import type { Outcome } from './reconcile.js'
import type { Request } from './request.js'
import { type Resolved, resolve } from './resolve.js'

/** What a call means to do with a file. */
export interface Claim {
  /**
   * Each waits for all earlier calls, except that a `read` never waits for a `stream`, whose source may itself be
   * reading the file. A `replace` has its data at hand and owes nothing to the old file; a `change` builds on it.
   */
  readonly role: 'read' | 'change' | 'replace' | 'stream'
  /** The call is to fail if the file exists. */
  readonly createOnly?: boolean
  /** Of waiting replacements in a row for which this gives the same text, only the last is made. */
  readonly settings?: () => string
  readonly signal?: AbortSignal
}

interface Lane {
  readonly keys: string[]
  first: Turn | undefined
  last: Turn | undefined
  size: number
  reads: number
}

const lanes = new Map<string, Lane>()

/**
 * A file is known by its path, which outlasts a directory that is replaced, and by its directory's identity, which
 * sees through mounts. Names that some file system takes for one share a lane, so at worst a call waits in vain.
 */
function keysOf({ dir, name }: Place): [string, string] {
  const folded = caseless(name)
  return [child(dir.real, folded), `${identityOf(dir.at, dir.stat)}/${folded}`]
}

const laneOf = ([path, identity]: [string, string]): Lane | undefined => lanes.get(path) ?? lanes.get(identity)

/** Enough to keep the thread pool busy, and few enough that a burst of calls cannot use up the descriptors. */
const slots = new Slots(32)

export class Turn {
  /** What a later write gave, if that has landed first. This call's data must then not land at all. */
  superseded: Outcome | undefined
  /** What Sync calls have appended to the file since this call was made. A replacement must end with it. */
  readonly appendix: Uint8Array[] = []
  readonly #claim: Claim
  /** For a Sync call: the earlier calls that it has had to pass. */
  #passed: Turn[] = []
  #lane: Lane | undefined
  #before: Turn | undefined
  #after: Turn | undefined
  #name = ''
  #givesWay = false
  #started = false
  #slot: Slot | undefined
  #ready = false
  #wake: (() => void) | undefined
  /** Earlier writes that have left the lane, to settle with this one. */
  #followers: Turn[] = []
  #outcome: Outcome | undefined
  #failure: { readonly error: unknown } | undefined

  private constructor(claim: Claim) {
    this.#claim = claim
  }

  /** Runs `work`, which must `enter` its turn before it touches the file. */
  static *take<T>(claim: Claim, work: (turn: Turn) => Task<T>): Task<T> {
    const turn = new Turn(claim)
    try {
      return yield* work(turn)
    } catch (error) {
      for (const follower of turn.#followers) follower.#failure = { error }
      throw error
    } finally {
      turn.#leave()
    }
  }

  /** Returns what `find` gives once the call may act. No descriptor is held while it waits. */
  *enter(find: () => Resolved): Task<Resolved> {
    const { signal } = this.#claim
    signal?.throwIfAborted()
    if (!this.#lane) {
      const place = find()
      try {
        if (canWait()) this.#join(place)
        else this.#goNow(place)
      } finally {
        if (!this.#ready) place[Symbol.dispose]()
      }
      if (this.#ready) return place
    }
    if (!this.#ready) {
      const woken = new Promise<void>((wake) => {
        this.#wake = wake
      })
      yield* awaiting(() => abortable(woken.then(breathe), signal))
    }
    if (this.#failure) throw this.#failure.error
    return find()
  }

  /** Waits without holding up calls on other files. The caller must `enter` again. */
  *pause(ms: number): Task<void> {
    this.#slot?.release()
    this.#ready = false
    yield* sleep(ms, this.#claim.signal)
    if (this.#lane) this.#seekSlot()
  }

  /** Says that the file at `place` has just got new contents, on top of which no earlier call's may land. */
  landed(place: Place, outcome: Outcome): void {
    for (const turn of this.#earlierOn(place)) {
      if (!turn.#givesWay) continue
      turn.superseded = outcome
      if (turn.#claim.role !== 'stream') continue
      // Its source may stall for ever, and nothing depends on it any more.
      turn.#start()
      turn.#leave()
    }
    this.#outcome = outcome
  }

  /** Says that this call has appended to the file, which earlier writes that it has passed are about to replace. */
  appended(bytes: Uint8Array): void {
    for (const turn of this.#passed) turn.appendix.push(Buffer.from(bytes))
  }

  /** The calls in progress on the very same file that were made before this one. */
  #earlierOn(place: Place): Turn[] {
    const lane = this.#lane ?? (lanes.size > 0 ? laneOf(keysOf(place)) : undefined)
    const isSameFile = (name: string) =>
      name === place.name || isSameEntry(sys.lstat(place.at), place.dir.place(name).stat)
    const turns = []
    for (let turn = lane?.first; turn && turn !== this; turn = turn.#after) {
      if (turn.#claim.role !== 'read' && isSameFile(turn.#name)) turns.push(turn)
    }
    return turns
  }

  #goNow(place: Place): void {
    this.#passed = this.#claim.role === 'read' ? [] : this.#earlierOn(place)
    // In call order the file exists already, though the call that makes it has not finished.
    if (this.#claim.createOnly && this.#passed.length > 0) throw systemError('EEXIST', place.real)
    this.#ready = true
  }

  #join(place: Place): void {
    const { role, createOnly } = this.#claim
    const keys = keysOf(place)
    const lane = laneOf(keys) ?? { keys: [], first: undefined, last: undefined, size: 0, reads: 0 }
    for (const key of keys) {
      if (lanes.has(key)) continue
      lanes.set(key, lane)
      lane.keys.push(key)
    }
    this.#name = place.name
    // A call that is bound to find the file there has its EEXIST coming, whatever lands later.
    this.#givesWay = !createOnly || (!place.stat && lane.size === lane.reads)
    this.#lane = lane
    this.#before = lane.last
    if (lane.last) lane.last.#after = this
    lane.first ??= this
    lane.last = this
    lane.size++
    if (role === 'read') lane.reads++
    if (this.#before && this.#standsInFor(this.#before)) {
      const earlier = this.#before
      this.#followers = earlier.#followers
      this.#followers.push(earlier)
      earlier.#followers = []
      earlier.#unlink()
    }
    Turn.#advance(lane)
  }

  #standsInFor(earlier: Turn): boolean {
    const { settings } = this.#claim
    if (!settings || earlier.#started || earlier.#name !== this.#name) return false
    return settings() === earlier.#claim.settings?.()
  }

  static #advance(lane: Lane): void {
    let turn = lane.first
    if (!turn) {
      for (const key of lane.keys) lanes.delete(key)
      return
    }
    turn.#start()
    if (turn.#claim.role !== 'stream' || lane.reads === 0) return
    // A read passes the stream and the changes that need its result. It must see a replacement, so that goes ahead too.
    while (turn && (turn.#claim.role === 'stream' || turn.#claim.role === 'change')) turn = turn.#after
    if (turn) turn.#start()
  }

  #start(): void {
    if (this.#started) return
    this.#started = true
    this.#seekSlot()
  }

  #seekSlot(): void {
    // A stream takes no slot: it may be slow, or be waiting for another call of ours.
    if (this.#claim.role === 'stream') this.#go()
    else this.#slot = slots.request(() => this.#go())
  }

  #go(): void {
    this.#ready = true
    this.#wake?.()
  }

  #unlink(): void {
    const lane = this.#lane
    if (!lane) return
    if (this.#before) this.#before.#after = this.#after
    else lane.first = this.#after
    if (this.#after) this.#after.#before = this.#before
    else lane.last = this.#before
    lane.size--
    if (this.#claim.role === 'read') lane.reads--
    this.#lane = this.#before = this.#after = undefined
  }

  #leave(): void {
    const lane = this.#lane
    this.#unlink()
    this.#slot?.release()
    for (const follower of this.#followers) {
      follower.superseded = this.superseded ?? this.#outcome
      follower.#go()
    }
    if (lane) Turn.#advance(lane)
  }
}

/** Runs `work`, which only looks at a file or narrows it, once earlier writes of text or bytes have landed. */
export function afterWrites<T>(req: Request, work: () => T): T | Promise<T> {
  if (lanes.size === 0) return work()
  const wait = Turn.take({ role: 'read' }, function* (turn) {
    try {
      using _place = yield* turn.enter(() => resolve(req, 'read'))
    } catch {
      // No write is pending on a path that does not resolve, and `work` has its own way with that.
    }
    return work()
  })
  return runAsync(wait, req.path)
}
