// Keeps promise calls in order where they share a path, and few in number where they hold descriptors.

import { abortable, step, type Task } from '../sys/task.js'

const tails = new Map<string, Promise<unknown>>()

/** Starts `work` once every earlier call for `key` has settled. An abort ends the wait, though not the turn. */
export function inOrder<T>(key: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const earlier = tails.get(key)
  const result = earlier ? earlier.then(work) : work()
  const forget = () => tails.get(key) === tail && tails.delete(key)
  const tail: Promise<unknown> = result.then(forget, forget)
  tails.set(key, tail)
  return earlier && signal ? abortable(earlier, signal).then(() => result) : result
}

/** Enough to keep the thread pool busy. Each holds two descriptors at most. */
const MAX_ACTIVE = 32

let active = 0
let incoming: (() => void)[] = []
let outgoing: (() => void)[] = []

function leave(): void {
  if (outgoing.length === 0 && incoming.length > 0) [outgoing, incoming] = [incoming.reverse(), outgoing]
  const next = outgoing.pop()
  if (next) setImmediate(next)
  else active--
}

/** For the promise form: runs `task` when a slot is free, so that a burst of calls cannot use up the descriptors. */
export function* inSlot<T>(task: Task<T>): Task<T> {
  if (active < MAX_ACTIVE) active++
  else {
    yield* step(
      () => {},
      (done) => incoming.push(() => done(null)),
    )
  }
  try {
    return yield* task
  } finally {
    leave()
  }
}
