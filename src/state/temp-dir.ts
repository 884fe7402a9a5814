// Owner-only directories that last as long as they are needed, and no longer than their process.

import type { Stats } from 'node:fs'
import {
  absolute,
  makeOwn,
  type PathLike,
  type Request,
  request,
  resolveDir,
  resolveUnplanted,
  wayInto,
} from '../core/index.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { actsForOwner } from '../policy/decide.js'
import { hasCarveOut, type Policy, policyOf, withoutOwner } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { ifThere, isSameEntry } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { signedName } from '../sys/maker.js'
import { child, os, paths } from '../sys/platform.js'
import { runAsync, runSync, type Task } from '../sys/task.js'
import { lookAfter } from '../sys/upkeep.js'
import { TEMP_DIR } from './names.js'
import { empty, removeTree } from './remove.js'
import { sweepDir } from './sweep.js'

/** What `createPrivateTempDir` takes. */
export interface TempDirOptions {
  /** Where it is made. Default: `os.tmpdir()`. */
  dir?: PathLike
  policy?: Policy
}

const TEMP_DIR_OPTIONS: Schema<TempDirOptions> = { dir: PARSED, policy: PARSED }

/** A 0700 directory. It is removed when its process exits, if it has not been by then. */
export interface TempDir extends AsyncDisposable {
  readonly path: string
  /** Removes the directory with everything in it. */
  remove(): Promise<void>
}

function* removeAt(req: Request, made: Stats): Task<void> {
  using dir = ifThere(() => resolveDir(paths.dirname(req.path), req, 'read'))
  const place = dir?.place(paths.basename(req.path))
  if (!place?.stat) return
  if (place.stat.isDirectory() && isSameEntry(made, place.stat)) yield* empty(req, place, place.stat)
  // Another account's entry under this name is not the one that we made.
  else if (place.stat.uid !== made.uid) return
  yield* removeTree(req, place)
}

function* make(req: Request): Task<TempDir> {
  const { path } = req
  using place = resolveUnplanted(req)
  const made = makeOwn(req, place)
  const forget = lookAfter({ touch: () => sys.touch(path), remove: () => runSync(removeAt(req, made), path) })
  yield* sweepDir(req, place.dir)
  const remove = () => promised(() => runAsync(removeAt(req, made), path).then(forget))
  return { path, remove, [Symbol.asyncDispose]: remove }
}

/** A new path in `parent` for `makeTempDir`. The prefix says what kind of directory it is. */
export const tempPath = (parent: PathLike | undefined, prefix = TEMP_DIR): string =>
  child(absolute(parent ?? os().tmpdir()), `${prefix}-${signedName()}`)

export const makeTempDir = (path: string, policy: Policy): Promise<TempDir> =>
  runAsync(make(request(path, 'dir', { policy, secret: true })), path)

/** Makes a directory that is 0700 under every policy, for a program that creates files with whatever mode it likes. */
export function createPrivateTempDir(options?: TempDirOptions): Promise<TempDir> {
  return promised(() => {
    const checked = readOptions(options, TEMP_DIR_OPTIONS)
    return makeTempDir(tempPath(checked.dir), policyOf(checked))
  })
}

/** Whether no account that we distrust could swap an entry of `dir`. */
function isSafeFor(req: Request, dir: string): boolean {
  const way = wayInto(dir, req)
  return actsForOwner(req) ? way.steady : hasCarveOut(req.policy) || !way.swappableIn
}

/**
 * Runs `work` with a temp directory that stays the caller's own. It lies beside the file that `req` is about or, if
 * another account could swap it there, in the system's temp directory.
 */
export async function withScratch<T>(req: Request, work: (dir: string) => Promise<T>): Promise<T> {
  const beside = paths.dirname(req.path)
  const scratch = await makeTempDir(tempPath(isSafeFor(req, beside) ? beside : undefined), withoutOwner(req.policy))
  try {
    return await work(scratch.path)
  } finally {
    // What stays is private, and goes at exit or with a later sweep.
    await scratch.remove().catch(() => {})
  }
}
