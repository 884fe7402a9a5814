// Gets text, bytes or a stream into a pending file.

import type { Readable } from 'node:stream'
import { asItIs, PrivateFsError } from '../errors.js'
import { abortable, Pace, promised } from '../sys/loop.js'
import { awaiting, type Task } from '../sys/task.js'
import type { PendingFile } from './pending-file.js'
import { tooLarge } from './refusals.js'

/** Text or bytes. */
export type Data = string | ArrayBufferView | ArrayBuffer

/** A Node stream, a web stream such as a fetch body, or any async iterable of text or bytes. */
export type DataStream = AsyncIterable<Data> | { getReader(): StreamReader }

interface StreamReader {
  read(): Promise<{ done?: boolean; value?: unknown }>
  cancel(): Promise<unknown>
}

export interface ContentOptions {
  encoding?: BufferEncoding
  maxBytes?: number
  signal?: AbortSignal
}

/** What a file is to hold. */
export interface Content {
  fill(file: PendingFile): Task<unknown>
  /** Only for bytes: copies those that are not written yet, since the caller may reuse them once the call returns. */
  keep?(): void
  /** Only for a stream: lets go of it, whether or not it was read. */
  close?(): void
}

const ENCODE_CHARS = 512 * 1024

function checkData(data: unknown): Data {
  const type = Object.prototype.toString.call(data)
  if (typeof data === 'string' || ArrayBuffer.isView(data) || type === '[object ArrayBuffer]') return data as Data
  // The value may be a secret, so only its type is named.
  throw new PrivateFsError(
    'ERR_INVALID_ARGUMENT',
    `data is ${type}. Pass text or bytes, or use a home's writeJson. Only writePrivateFile, a home's writeFile and a cache's write also take a stream.`,
  )
}

const viewOf = (data: ArrayBufferView | ArrayBuffer): Uint8Array =>
  ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data)

/** Long text comes in pieces, so that encoding it neither stalls the event loop nor doubles its memory. */
function* pieces(data: Data, encoding: BufferEncoding | undefined): Generator<Uint8Array> {
  if (typeof data !== 'string') return yield viewOf(data)
  const size = /^(base64|hex)/i.test(encoding ?? '') ? data.length : ENCODE_CHARS
  for (let start = 0, end = 0; start < data.length; start = end) {
    end = start + size
    if ((data.codePointAt(end - 1) ?? 0) > 0xffff) end++
    yield Buffer.from(data.slice(start, end), encoding)
  }
}

/** Adds data to a file that holds `size` bytes, within `maxBytes`. Returns the new size. */
function* append(path: string, file: PendingFile, data: Data, options: ContentOptions, size = 0): Task<number> {
  const { encoding, signal, maxBytes = Number.POSITIVE_INFINITY } = options
  for (const bytes of pieces(data, encoding)) {
    signal?.throwIfAborted()
    size += bytes.length
    if (size > maxBytes) throw tooLarge(path, maxBytes)
    yield* file.write(bytes)
  }
  return size
}

const INLINE_PIECE = 1024 * 1024

/**
 * Bytes must be out of the caller's hands when the call returns. Writing them takes no longer than copying them would,
 * so they are written inline until the file system proves slow, and only the rest is copied.
 */
class Borrowed implements Content {
  #rest: Uint8Array
  /** The caller's bytes are no longer needed: they have been written, or the rest is a copy. */
  #kept = false

  constructor(bytes: Uint8Array) {
    this.#rest = bytes
  }

  *fill(file: PendingFile): Task<void> {
    while (!this.#kept && this.#rest.length > INLINE_PIECE) {
      const pace = new Pace()
      file.writeNow(this.#rest.subarray(0, INLINE_PIECE))
      this.#rest = this.#rest.subarray(INLINE_PIECE)
      if (pace.due) yield* pace.rest()
    }
    if (this.#kept) return yield* file.write(this.#rest)
    file.writeNow(this.#rest)
    this.#kept = true
  }

  keep(): void {
    if (!this.#kept) this.#rest = Buffer.from(this.#rest)
    this.#kept = true
  }
}

export function fixedContent(path: string, data: Data, options: ContentOptions): Content {
  const checked = checkData(data)
  if (typeof checked === 'string') return { fill: (file) => append(path, file, checked, options) }
  if (checked.byteLength > (options.maxBytes ?? checked.byteLength)) throw tooLarge(path, options.maxBytes as number)
  return new Borrowed(viewOf(checked))
}

/** The streams that can be read only once, and that we have taken. */
const taken = new WeakSet<object>()

function readerOf(stream: DataStream): StreamReader {
  const node = stream as Partial<Readable>
  if (taken.has(stream) || node.readableEnded) {
    const message = 'data is a stream that has been read already, or that an earlier call took. Pass a new one.'
    throw new PrivateFsError('ERR_INVALID_ARGUMENT', message)
  }
  if ('getReader' in stream || 'next' in stream || node.destroy) taken.add(stream)
  if ('getReader' in stream) return stream.getReader()
  // A Node stream that fails while the write waits its turn would otherwise crash the process. The read reports it.
  node.on?.('error', () => {})
  const iterator = stream[Symbol.asyncIterator]()
  return { read: async () => iterator.next(), cancel: async () => node.destroy?.() ?? iterator.return?.() }
}

function streamContent(path: string, stream: DataStream, options: ContentOptions): Content {
  const reader = readerOf(stream)
  // Node discards the output of a child that exits while nobody reads it, so the first read is not left for our turn.
  let first: ReturnType<StreamReader['read']> | undefined = reader.read()
  first.catch(() => {})
  function next() {
    const reading = first ?? reader.read()
    first = undefined
    return abortable(reading, options.signal).catch((error) => Promise.reject(asItIs(error)))
  }
  return {
    *fill(file) {
      const pace = new Pace()
      let size = 0
      for (let chunk = yield* awaiting(next); !chunk.done; chunk = yield* awaiting(next)) {
        size = yield* append(path, file, checkData(chunk.value), options, size)
        if (pace.due) yield* pace.rest()
      }
    },
    close: () => void reader.cancel().catch(() => {}),
  }
}

const isStream = (data: unknown): data is DataStream =>
  typeof data === 'object' && data !== null && (Symbol.asyncIterator in data || 'getReader' in data)

export const contentOf = (path: string, data: Data | DataStream, options: ContentOptions): Content =>
  isStream(data) ? streamContent(path, data, options) : fixedContent(path, data, options)

/** A stream is ours from the call on, so it is let go also if `start` refuses the other arguments. */
export function takingOver<T>(data: Data | DataStream, start: () => Promise<T>): Promise<T> {
  return promised(() => {
    try {
      return start()
    } catch (error) {
      if (isStream(data)) (async () => readerOf(data).cancel())().catch(() => {})
      throw error
    }
  })
}

/** The data as bytes. They are the caller's own if it passed bytes, so copy those that outlast the call. */
export function bytesOf(data: Data, encoding: BufferEncoding | undefined): Uint8Array {
  const checked = checkData(data)
  return typeof checked === 'string' ? Buffer.from(checked, encoding) : viewOf(checked)
}
