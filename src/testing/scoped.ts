// Changes to the whole process that last for one call.

import fs from 'node:fs'
import type { FileHandle } from 'node:fs/promises'
import modules from 'node:module'
import { hasCode } from '../errors.js'
import { succeeds } from '../sys/io.js'

/** Calls `restore` when `fn` returns or, if it returns a promise, when that settles. */
function until<T>(fn: () => T, restore: () => void): T {
  let result: T
  try {
    result = fn()
  } catch (error) {
    restore()
    throw error
  }
  if (typeof (result as PromiseLike<unknown> | undefined)?.then === 'function')
    return Promise.resolve(result).finally(restore) as T
  restore()
  return result
}

/** Runs `fn`, which may be async, under a umask. The umask is the whole process's, so don't overlap such tests. */
export function withUmask<T>(mask: number | string, fn: () => T): T {
  let previous: number
  try {
    previous = process.umask(mask)
  } catch (error) {
    if (!hasCode(error, 'ERR_WORKER_UNSUPPORTED_OPERATION')) throw error
    throw new Error("A worker thread cannot set the umask. Run this test in a process: in vitest, pool: 'forks'.", {
      cause: error,
    })
  }
  return until(fn, () => process.umask(previous))
}

const undos: (() => void)[] = []
let depth = 0

function replace(target: object, name: string, replacement: unknown): void {
  const original = Object.getOwnPropertyDescriptor(target, name)
  if (!original || Reflect.get(target, name) === undefined) return
  Object.defineProperty(target, name, {
    value: replacement,
    configurable: true,
    writable: true,
    enumerable: original.enumerable,
  })
  undos.push(() => Object.defineProperty(target, name, original))
}

/** Node does not export the class of a FileHandle, so it has to be learnt from one. */
let handlePrototype: object | undefined

function learn(handle: FileHandle): FileHandle {
  if (!handlePrototype) {
    handlePrototype = Object.getPrototypeOf(handle) as object
    if (depth > 0) replace(handlePrototype, 'chmod', async () => {})
  }
  return handle
}

function disableChmod(): void {
  for (const name of ['chmod', 'fchmod', 'lchmod']) {
    replace(fs, name, (_path: unknown, _mode: unknown, done: (error: null) => void) => process.nextTick(done, null))
    replace(fs, `${name}Sync`, () => {})
    replace(fs.promises, name, async () => {})
  }
  const { open } = fs.promises
  if (handlePrototype) replace(handlePrototype, 'chmod', async () => {})
  else replace(fs.promises, 'open', (...args: Parameters<typeof open>) => open(...args).then(learn))
  modules.syncBuiltinESMExports()
}

fs.promises
  .open(process.execPath)
  .then((handle) => learn(handle).close())
  .catch(() => {})

/** Runs `fn`, which may be async, with every chmod of `node:fs` a no-op, to show that a mode came from creation. */
export function withoutChmod<T>(fn: () => T): T {
  // A named import would keep the real chmod, and the test would pass for the wrong reason.
  if (!succeeds(() => modules.syncBuiltinESMExports()))
    throw new Error('This runtime cannot replace the functions of node:fs. Run this test under Node.')
  if (depth++ === 0) disableChmod()
  return until(fn, () => {
    if (--depth > 0) return
    for (const undo of undos.splice(0).reverse()) undo()
    modules.syncBuiltinESMExports()
  })
}
