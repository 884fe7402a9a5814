// An atomic write, from top to bottom. Cache entries and exports come through `write` too.

import { hasCode, systemError } from '../errors.js'
import { ENCODING, FLAG, readOptions, type Schema, SIGNAL } from '../options.js'
import { flushDirectory } from '../sys/io.js'
import { runAsync, runSync, type Task } from '../sys/task.js'
import { type Content, contentOf, type Data, type DataStream, fixedContent, takingOver } from './content.js'
import type { Place } from './dir.js'
import { resolveWithParents } from './directory.js'
import { type Claim, Turn } from './order.js'
import { PendingFile, type Staging } from './pending-file.js'
import type { Outcome } from './reconcile.js'
import { OPTIONS, type Options, type PathLike, type Request, request } from './request.js'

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

export const WRITE_OPTIONS: Schema<WriteOptions> = {
  ...OPTIONS,
  encoding: ENCODING,
  fsync: FLAG,
  overwrite: FLAG,
  signal: SIGNAL,
}

export interface Publishing extends Pick<WriteOptions, 'fsync' | 'overwrite' | 'signal'> {
  /** With `overwrite: false`: gives another name to try when one is taken. */
  nextName?: () => string
  relay?: Staging['relay']
  /** The directories in which the caller has already made a missing parent. */
  grown?: string[]
}

function* commitUnderFreeName(file: PendingFile, nextName?: () => string): Task<Outcome> {
  for (let name: string | undefined; ; name = nextName?.()) {
    try {
      return yield* file.commitNew(name)
    } catch (error) {
      if (!nextName || !hasCode(error, 'EEXIST')) throw error
    }
  }
}

function claimOf(req: Request, content: Content, { fsync = true, overwrite = true, signal, relay }: Publishing): Claim {
  const role = content.close ? 'stream' : overwrite ? 'replace' : 'change'
  const settings = () => JSON.stringify([req.policy, req.secret, req.follow, req.caller, fsync])
  return {
    role,
    createOnly: !overwrite,
    settings: role === 'replace' && !signal && !relay ? settings : undefined,
    signal,
  }
}

function* writeAt(req: Request, place: Place, content: Content, options: Publishing, turn: Turn): Task<Outcome> {
  const { fsync = true, overwrite = true, signal, nextName, relay } = options
  // A stream is read to its end even so, since its source may depend on that.
  if (turn.superseded && !content.close) return { ...turn.superseded, path: req.path }
  if (place.stat && !overwrite && !nextName && !turn.superseded) throw systemError('EEXIST', req.path)

  using file = new PendingFile(req, place, { fsync, overwrite, signal, turn, relay })
  yield* file.create()
  yield* content.fill(file)
  const outcome = yield* overwrite ? file.commit() : commitUnderFreeName(file, nextName)
  if (fsync) yield* flushDirectory(place.dir.at)
  return outcome
}

function* writeInTurn(req: Request, content: Content, options: Publishing, turn: Turn): Task<Outcome> {
  const { grown = [] } = options
  using place = yield* turn.enter(() => resolveWithParents(req, grown))
  const outcome = yield* writeAt(req, place, content, options, turn)
  // A flushed file is still lost in a power cut if the directories that lead to it are.
  if (options.fsync !== false) for (const dir of grown) yield* flushDirectory(dir)
  return outcome
}

const write = (req: Request, content: Content, options: Publishing): Task<Outcome> =>
  Turn.take(claimOf(req, content, options), (turn) => writeInTurn(req, content, options, turn))

export function publish(req: Request, content: Content, options: Publishing): Promise<Outcome> {
  const written = runAsync(write(req, content, options), req.path)
  content.keep?.()
  return content.close ? written.finally(content.close) : written
}

export const writeSync = (req: Request<WriteOptions>, data: Data): Outcome =>
  runSync(write(req, fixedContent(req.path, data, req.options), req.options), req.path)

export const writeAsync = (req: Request<WriteOptions>, data: Data | DataStream): Promise<Outcome> =>
  publish(req, contentOf(req.path, data, req.options), req.options)

/** The synchronous form of `writePrivateFile`, for text and bytes. Earlier promise writes never land on top of it. */
export function writePrivateFileSync(path: PathLike, data: Data, options?: WriteOptions | BufferEncoding): Outcome {
  return writeSync(request(path, 'file', readOptions(options, WRITE_OPTIONS)), data)
}

/**
 * Writes a file atomically: the data goes to a private sibling, which is flushed and then renamed into place. On a
 * failure the old contents stand. Missing parents are created, and calls on one file take effect in call order.
 */
export function writePrivateFile(
  path: PathLike,
  data: Data | DataStream,
  options?: WriteOptions | BufferEncoding,
): Promise<Outcome> {
  return takingOver(data, () => writeAsync(request(path, 'file', readOptions(options, WRITE_OPTIONS)), data))
}
