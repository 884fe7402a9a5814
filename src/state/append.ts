// Adds to the end of a file in one system call, which a local file system never mixes with another process's.

import {
  bytesOf,
  type Data,
  DESCRIPTOR,
  OPTIONS,
  type Options,
  type Outcome,
  open,
  type PathLike,
  type Request,
  request,
  Turn,
} from '../core/index.js'
import { relabel, systemError } from '../errors.js'
import { ENCODING, FLAG, readOptions, type Schema } from '../options.js'
import * as sys from '../sys/fs.js'
import { closing, flushDirectory, writeAllNow } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { runAsync, runSync, type Task } from '../sys/task.js'

/** What `appendPrivateFile` takes. */
export interface AppendOptions extends Options {
  /** For text. Default: `'utf8'`. */
  encoding?: BufferEncoding
  /** Flushes the file before returning. Default: false. */
  fsync?: boolean
}

export const APPEND_OPTIONS: Schema<AppendOptions> = { ...OPTIONS, encoding: ENCODING, fsync: FLAG }

const APPEND = sys.O_WRONLY | sys.O_CREAT | sys.O_APPEND

/** A full disk takes part of the bytes and gives no error. Offering the rest gets that error, or completes them. */
function writeInOne(path: string, fd: number, bytes: Uint8Array, sizeBefore: number): void {
  const written = sys.writeNow(fd, bytes, 0)
  if (written === bytes.length) return
  try {
    writeAllNow(fd, bytes.subarray(written))
    if (sys.fstat(fd).size !== sizeBefore + bytes.length) throw systemError('EIO', path)
  } catch (error) {
    const failure = relabel(error, path) as Error
    failure.message += `. The append was cut after ${written} of ${bytes.length} bytes, and those are in the file`
    throw failure
  }
}

/** `take` gives the bytes. They are written inline, which takes no longer than copying them for the thread pool would. */
function* appendInTurn(req: Request<AppendOptions>, take: () => Uint8Array, turn: Turn): Task<Outcome> {
  const { fsync = false } = req.options
  const grown: string[] = []
  const { file, stat, outcome, place } = yield* open(req, APPEND, DESCRIPTOR, turn, grown)
  yield* closing(file, fsync, (): undefined => {
    if (turn.superseded) return
    const bytes = take()
    writeInOne(req.path, file, bytes, stat.size)
    turn.appended(bytes)
  })
  if (fsync && !place.stat) for (const dir of [place.dir.real, ...grown]) yield* flushDirectory(dir)
  return outcome as Outcome
}

const append = (req: Request<AppendOptions>, take: () => Uint8Array): Task<Outcome> =>
  Turn.take({ role: 'change' }, (turn) => appendInTurn(req, take, turn))

export function appendSync(req: Request<AppendOptions>, data: Data): Outcome {
  const bytes = bytesOf(data, req.options.encoding)
  return runSync(
    append(req, () => bytes),
    req.path,
  )
}

export function appendAsync(req: Request<AppendOptions>, data: Data): Promise<Outcome> {
  let bytes = bytesOf(data, req.options.encoding)
  let taken = false
  function take(): Uint8Array {
    taken = true
    return bytes
  }
  const appended = runAsync(append(req, take), req.path)
  // The call has to wait, and the caller may reuse its Buffer meanwhile.
  if (!taken) bytes = Buffer.from(bytes)
  return appended
}

/** The synchronous form of `appendPrivateFile`. */
export function appendPrivateFileSync(path: PathLike, data: Data, options?: AppendOptions | BufferEncoding): Outcome {
  return appendSync(request(path, 'file', readOptions(options, APPEND_OPTIONS)), data)
}

/** Appends text or bytes to a file, which is created or narrowed first. Appends land whole and in call order. */
export function appendPrivateFile(
  path: PathLike,
  data: Data,
  options?: AppendOptions | BufferEncoding,
): Promise<Outcome> {
  return promised(() => appendAsync(request(path, 'file', readOptions(options, APPEND_OPTIONS)), data))
}
