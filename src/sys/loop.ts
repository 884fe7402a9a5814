// Shares the event loop. Test runners fake Date, performance, hrtime and setImmediate, so none of those is used here.

import { timers } from './platform.js'
import { awaiting, canWait, type Task } from './task.js'

const SLICE_MS = 3

/** Milliseconds, from a clock that never goes back. */
export const clock = (): number => process.uptime() * 1000

let lastTurn = 0
let nextTurn: Promise<void> | undefined

function turnOfLoop(): Promise<void> {
  nextTurn ??= timers()
    .scheduler.yield()
    .then(() => {
      nextTurn = undefined
      lastTurn = clock()
    })
  return nextTurn
}

const loopIsDue = (): boolean => clock() - lastTurn >= SLICE_MS

/** Small calls run inline, so a loop that awaits them would starve timers and I/O. This waits for them now and then. */
export const breathe = (): Promise<void> | undefined => (loopIsDue() ? turnOfLoop() : undefined)

/** Makes a call in the promise form. It starts at once, and whatever it throws is a rejection. */
export function promised<T>(call: () => T | Promise<T>): Promise<T> {
  let result: T | Promise<T>
  try {
    result = call()
  } catch (error) {
    result = Promise.reject(error)
  }
  return result instanceof Promise || loopIsDue() ? thenBreathe(result) : Promise.resolve(result)
}

async function thenBreathe<T>(result: T | Promise<T>): Promise<T> {
  try {
    return await result
  } finally {
    if (loopIsDue()) await turnOfLoop()
  }
}

/** Tells a long task when to let the event loop turn. */
export class Pace {
  #since = clock()

  get due(): boolean {
    return clock() - this.#since >= SLICE_MS
  }

  *rest(): Task<void> {
    if (canWait()) yield* awaiting(turnOfLoop)
    this.#since = clock()
  }
}

/** One listener a signal, since Node warns of a leak when many calls that share one each add their own. */
const waitersOf = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>()

/** Stops waiting for a promise that may never settle. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise
  const waiters = waitersOf.get(signal) ?? new Set()
  if (!waitersOf.has(signal)) {
    waitersOf.set(signal, waiters)
    signal.addEventListener('abort', () => {
      for (const reject of waiters) reject(signal.reason)
    })
  }
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason)
    waiters.add(reject)
    promise.then(resolve, reject).finally(() => waiters.delete(reject))
  })
}

export function* sleep(ms: number, signal?: AbortSignal): Task<void> {
  if (canWait()) yield* awaiting(() => abortable(new Promise((resolve) => setTimeout(resolve, ms)), signal))
  else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}

/** A longer delay makes a timer fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1

/** Waits for a promise for at most `ms`, and says whether it came. */
export function* waitFor(promise: Promise<void>, ms: number, signal?: AbortSignal): Task<boolean> {
  if (ms <= 0) return false
  let timer: NodeJS.Timeout | undefined
  const raced = new Promise<boolean>((resolve) => {
    if (ms < MAX_TIMER_MS) timer = setTimeout(resolve, ms, false)
    promise.then(breathe).then(() => resolve(true))
  })
  try {
    return yield* awaiting(() => abortable(raced, signal))
  } finally {
    clearTimeout(timer)
  }
}
