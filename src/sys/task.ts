// Logic that has both a promise and a Sync form is a generator. It runs cheap calls itself and yields the slow ones,
// which `runSync` makes on the spot and `runAsync` sends to the thread pool.
//
// On a hot path, a generator is never a closure: V8 gives each one a prototype of its own, which costs microseconds.

import { relabel } from '../errors.js'

type Callback<T> = (error: unknown, value?: T) => void

interface Call<T> {
  now(): T
  later(done: Callback<T>): void
}

export type Task<T> = Generator<Call<unknown>, T, unknown>

export function* step<T = void>(now: () => T, later: (done: Callback<T>) => void): Task<T> {
  return (yield { now, later }) as T
}

/** A step that only the promise form can take. */
export function awaiting<T>(start: () => Promise<T>): Task<T> {
  const impossible = (): never => {
    throw new TypeError('A Sync function cannot wait for a promise')
  }
  return step<T>(impossible, (done) => {
    start().then(
      (value) => done(null, value),
      (error) => done(error || new Error(`Rejected with ${error}`)),
    )
  })
}

let mayWait = false

/** Whether the task that is running now is in the promise form. */
export const canWait = (): boolean => mayWait

/** For a task whose failure has nothing to tell. */
export function* tolerating(task: Task<void>): Task<void> {
  try {
    yield* task
  } catch {
    // What it was to remove stays private, and an audit reports it once it is stale.
  }
}

const labelled = (error: unknown, path: string | undefined) => (path === undefined ? error : relabel(error, path))

/** A system error that escapes the task gets `path` as its path. */
export function runSync<T>(task: Task<T>, path?: string): T {
  const outer = mayWait
  mayWait = false
  try {
    let state = task.next()
    while (!state.done) {
      let value: unknown
      try {
        value = state.value.now()
      } catch (error) {
        state = task.throw(error)
        continue
      }
      state = task.next(value)
    }
    return state.value
  } catch (error) {
    throw labelled(error, path)
  } finally {
    mayWait = outer
  }
}

export function runAsync<T>(task: Task<T>, path?: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const resume: Callback<unknown> = (error, value) => {
      const outer = mayWait
      let state: IteratorResult<Call<unknown>, T>
      try {
        mayWait = true
        state = error ? task.throw(error) : task.next(value)
      } catch (failure) {
        return reject(labelled(failure, path))
      } finally {
        mayWait = outer
      }
      if (state.done) return resolve(state.value)
      try {
        state.value.later(resume)
      } catch (failure) {
        resume(failure)
      }
    }
    resume(null)
  })
}
