import { limit } from '../errors.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { stringDecoder } from '../sys/platform.js'
import { Pace, runAsync, runSync, type Task } from '../sys/task.js'
import { checkEncoding } from './content.js'
import { DESCRIPTOR, open } from './open.js'
import { inSlot } from './queue.js'
import { tooLarge } from './refusals.js'
import { type Options, type PathLike, type Request, request } from './request.js'

/** What `readPrivateFile` takes. */
export interface ReadOptions extends Options {
  /** Returns text instead of a Buffer. */
  encoding?: BufferEncoding
  /** A larger file is `ERR_TOO_LARGE`. Default: 256 MiB. */
  maxBytes?: number
}

export type AsText = ReadOptions & { encoding: BufferEncoding }
export type AsBytes = ReadOptions & { encoding?: undefined }

const DEFAULT_MAX_BYTES = 256 * 1024 * 1024
const DECODE_BYTES = 512 * 1024

function* readBytes(req: Request, maxBytes: number): Task<Buffer> {
  const { file, stat } = yield* open(req, sys.O_RDONLY, DESCRIPTOR)
  try {
    if (stat.size > maxBytes) throw tooLarge(req.path, maxBytes)
    // With room for one byte more, a read that returns the expected size has also shown the end of the file.
    let buffer = Buffer.allocUnsafeSlow(stat.size + 1)
    for (let length = 0; ; ) {
      const count = yield* sys.read(file, buffer, length)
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

function* read(req: Request, { encoding, maxBytes }: ReadOptions): Task<Buffer | string> {
  checkEncoding(encoding)
  const bytes = yield* readBytes(req, limit('maxBytes', maxBytes, DEFAULT_MAX_BYTES))
  return encoding ? yield* decode(bytes, encoding) : bytes
}

/** The synchronous form of `readPrivateFile`. */
export function readPrivateFileSync(path: PathLike, options: AsText): string
export function readPrivateFileSync(path: PathLike, options?: AsBytes): Buffer
export function readPrivateFileSync(path: PathLike, options?: ReadOptions): Buffer | string
export function readPrivateFileSync(path: PathLike, options: ReadOptions = {}): Buffer | string {
  const req = request(path, 'file', options)
  return runSync(read(req, options), req.path)
}

/** Reads a whole file that passes the link, type and owner checks. It changes nothing. */
export function readPrivateFile(path: PathLike, options: AsText): Promise<string>
export function readPrivateFile(path: PathLike, options?: AsBytes): Promise<Buffer>
export function readPrivateFile(path: PathLike, options?: ReadOptions): Promise<Buffer | string>
export async function readPrivateFile(path: PathLike, options: ReadOptions = {}): Promise<Buffer | string> {
  const req = request(path, 'file', options)
  return runAsync(inSlot(read(req, options)), req.path)
}
