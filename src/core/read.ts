import { hasCode } from '../errors.js'
import { ENCODING, LIMIT, readOptions, type Schema, SIGNAL } from '../options.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { Pace, promised } from '../sys/loop.js'
import { stringDecoder } from '../sys/platform.js'
import { runAsync, runSync, type Task } from '../sys/task.js'
import { DESCRIPTOR, open } from './open.js'
import { type Claim, Turn } from './order.js'
import { tooLarge } from './refusals.js'
import { OPTIONS, type Options, type PathLike, type Request, request } from './request.js'

/** What `readPrivateFile` takes. */
export interface ReadOptions extends Options {
  /** Returns text instead of a Buffer. */
  encoding?: BufferEncoding
  /** A larger file is `ERR_TOO_LARGE`. Default: 256 MiB. */
  maxBytes?: number
  signal?: AbortSignal
}

export const READ_OPTIONS: Schema<ReadOptions> = { ...OPTIONS, encoding: ENCODING, maxBytes: LIMIT, signal: SIGNAL }

export type AsText<T = ReadOptions> = (T & { encoding: BufferEncoding }) | BufferEncoding
export type AsBytes<T = ReadOptions> = T & { encoding?: undefined }

const DEFAULT_MAX_BYTES = 256 * 1024 * 1024
const DECODE_BYTES = 512 * 1024

function* readBytes(req: Request<ReadOptions>, turn: Turn): Task<Buffer> {
  const { maxBytes = DEFAULT_MAX_BYTES, signal } = req.options
  const { file, stat } = yield* open(req, sys.O_RDONLY, DESCRIPTOR, turn)
  try {
    if (stat.size > maxBytes) throw tooLarge(req.path, maxBytes)
    // With room for one byte more, a read that returns the expected size has also shown the end of the file.
    let buffer = Buffer.allocUnsafeSlow(stat.size + 1)
    for (let length = 0; ; ) {
      const count = yield* sys.read(file, buffer, length)
      signal?.throwIfAborted()
      length += count
      if (length > maxBytes) throw tooLarge(req.path, maxBytes)
      if (count === 0 || length === stat.size) return buffer.fill(0, length).subarray(0, length)
      if (length === buffer.length) buffer = Buffer.concat([buffer], 2 * length + 4096)
    }
  } finally {
    release(file)
  }
}

function* decode(bytes: Buffer, encoding: BufferEncoding): Task<string> {
  if (bytes.length <= DECODE_BYTES) return bytes.toString(encoding)
  const decoder = new (stringDecoder().StringDecoder)(encoding)
  const pace = new Pace()
  let text = ''
  for (let start = 0; start < bytes.length; start += DECODE_BYTES) {
    text += decoder.write(bytes.subarray(start, start + DECODE_BYTES))
    if (pace.due) yield* pace.rest()
  }
  return text + decoder.end()
}

function* read(req: Request<ReadOptions>, role: Claim['role'] = 'read'): Task<Buffer | string> {
  const bytes = yield* Turn.take({ role, signal: req.options.signal }, (turn) => readBytes(req, turn))
  return req.options.encoding ? yield* decode(bytes, req.options.encoding) : bytes
}

export function* readIfThere(req: Request<ReadOptions>, role?: Claim['role']): Task<Buffer | string | undefined> {
  try {
    return yield* read(req, role)
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined
    throw error
  }
}

export const readSync = (req: Request<ReadOptions>): Buffer | string => runSync(read(req), req.path)

export const readAsync = (req: Request<ReadOptions>): Promise<Buffer | string> => runAsync(read(req), req.path)

/** The synchronous form of `readPrivateFile`. */
export function readPrivateFileSync(path: PathLike, options: AsText): string
export function readPrivateFileSync(path: PathLike, options?: AsBytes): Buffer
export function readPrivateFileSync(path: PathLike, options?: ReadOptions | BufferEncoding): Buffer | string
export function readPrivateFileSync(path: PathLike, options?: ReadOptions | BufferEncoding): Buffer | string {
  return readSync(request(path, 'file', readOptions(options, READ_OPTIONS)))
}

/** Reads a whole file that passes the link, type and owner checks. It changes nothing. */
export function readPrivateFile(path: PathLike, options: AsText): Promise<string>
export function readPrivateFile(path: PathLike, options?: AsBytes): Promise<Buffer>
export function readPrivateFile(path: PathLike, options?: ReadOptions | BufferEncoding): Promise<Buffer | string>
export function readPrivateFile(path: PathLike, options?: ReadOptions | BufferEncoding): Promise<Buffer | string> {
  return promised(() => readAsync(request(path, 'file', readOptions(options, READ_OPTIONS))))
}
