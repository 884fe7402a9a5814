// The one staging mechanism: atomic writes, cache entries, exports and new databases all come through `write`.

import type { Stats } from 'node:fs'
import { hasCode, systemError } from '../errors.js'
import { fs, isWindows, paths } from '../node.js'
import { changes, decideReplacement, differs, permissions } from '../policy/decide.js'
import { checkEntry, refuseProtected } from './check.js'
import { type Content, contentOf, type Data, type DataStream, fixedContent, takingOver } from './content.js'
import { child, type Place } from './dir.js'
import { resolveWithParents } from './directory.js'
import { discard } from './io.js'
import { stagedName } from './names.js'
import { CREATE_NEW, DESCRIPTOR, openAt } from './open.js'
import { copyAccess, type Outcome, verifyMode } from './outcome.js'
import { commitNew, finishing, replace, type Staged, syncDirectory } from './publish.js'
import { inOrder, inSlot } from './queue.js'
import { type Options, type PathLike, type Request, request } from './request.js'
import { runAsync, runSync, type Task } from './task.js'

/** What `writePrivateFile` takes. */
export interface WriteOptions extends Options {
  /** For text. Default: `'utf8'`. */
  encoding?: BufferEncoding
  /** Flushes the file and its directory before returning. Default: true. */
  fsync?: boolean
  /** If false, an existing file is `EEXIST`, also when two processes race. Default: true. */
  overwrite?: boolean
  /** Stops the write. The old contents stand. */
  signal?: AbortSignal
}

export interface Publishing extends Pick<WriteOptions, 'fsync' | 'overwrite' | 'signal'> {
  /** With `overwrite: false`: gives another name to try when one is taken. */
  nextName?: () => string
}

/** Checks that `old` may be replaced, and returns the step that makes a staged file its successor. */
export function planReplacement(req: Request, place: Place, old: Stats): (fd: number, staged: Stats) => Outcome {
  checkEntry(req, place, old, 'replace')
  const plan = decideReplacement(req, old, () => place.dir.stat)
  if (!isWindows && changes(old, plan)) refuseProtected(req, place.real, old)
  return (fd, staged) => {
    const changed = copyAccess(req.path, fd, staged, plan)
    if (!isWindows && differs(old, changed.stat)) refuseProtected(req, place.real, old)
    return verifyMode(req, old, plan, changed)
  }
}

/** Returns the path that was free. */
function* commitUnderFreeName(req: Request, staged: Staged, place: Place, nextName?: () => string): Task<string> {
  for (let { path } = req, { at } = place; ; ) {
    try {
      yield* commitNew(req, staged, { ...place, at, stat: undefined })
      return path
    } catch (error) {
      if (!nextName || !hasCode(error, 'EEXIST')) throw error
      const name = nextName()
      path = paths.join(path, '..', name)
      at = child(place.dir.at, name)
    }
  }
}

function* writeAt(req: Request, place: Place, content: Content, options: Publishing): Task<Outcome> {
  const { fsync: durable = true, overwrite = true, signal, nextName } = options
  if (place.stat && !overwrite && !nextName) throw systemError('EEXIST', req.path)
  const takeOver = place.stat && overwrite ? planReplacement(req, place, place.stat) : undefined

  const staging = { ...place, at: child(place.dir.at, stagedName()), stat: undefined }
  const opened = yield* openAt(takeOver ? { ...req, replaces: true } : req, staging, CREATE_NEW, DESCRIPTOR)
  const staged: Staged = { place: staging, durable, disposable: true }
  let outcome = opened.outcome as Outcome
  function* fill(fd: number): Task<void> {
    if (takeOver) outcome = takeOver(fd, outcome.mode === permissions(opened.stat) ? opened.stat : fs.fstatSync(fd))
    yield* content.fill(fd)
  }
  try {
    yield* finishing(opened.file, durable, fill(opened.file))
    signal?.throwIfAborted()
    if (overwrite) outcome = (yield* replace(req, staged, place)) ?? outcome
    else outcome.path = yield* commitUnderFreeName(req, staged, place, nextName)
  } finally {
    if (staged.disposable) yield* discard(staging.at)
  }
  if (durable) yield* syncDirectory(place)
  return outcome
}

export function* write(req: Request, content: Content, options: Publishing): Task<Outcome> {
  options.signal?.throwIfAborted()
  using place = resolveWithParents(req)
  return yield* writeAt(req, place, content, options)
}

export function writeAsync(req: Request, content: Content, options: Publishing): Promise<Outcome> {
  const task = write(req, content, options)
  // A stream takes no slot: it may be slow, or be waiting for another call of ours.
  const done = inOrder(req.path, () => runAsync(content.close ? task : inSlot(task), req.path), options.signal)
  return content.close ? done.finally(content.close) : done
}

/** The synchronous form of `writePrivateFile`, for text and bytes. */
export function writePrivateFileSync(path: PathLike, data: Data, options: WriteOptions = {}): Outcome {
  const req = request(path, 'file', options)
  return runSync(write(req, fixedContent(req.path, data, options), options), req.path)
}

/**
 * Writes a file atomically: the data goes to a private sibling, which is flushed and then renamed into place. On a
 * failure the old contents stand. Missing parents are created, and calls on one path land in call order.
 */
export async function writePrivateFile(
  path: PathLike,
  data: Data | DataStream,
  options: WriteOptions = {},
): Promise<Outcome> {
  return takingOver(data, () => {
    const req = request(path, 'file', options)
    return writeAsync(req, contentOf(req.path, data, options), options)
  })
}
