// The bytes of an archive, gzipped or plain, as they are asked for.

import type { Readable } from 'node:stream'
import { codeOf, PrivateFsError, relabel } from '../errors.js'
import * as sys from '../sys/fs.js'
import { zlib } from '../sys/platform.js'
import { awaiting, type Task } from '../sys/task.js'
import { quote } from '../text.js'

const CHUNK_BYTES = 256 * 1024

export const invalidArchive = (
  path: string,
  problem: string,
  fix = 'Get a whole copy, or make it again with tar -czf.',
): PrivateFsError => new PrivateFsError('ERR_INVALID_ARCHIVE', `${quote(path)} ${problem}. ${fix}`, path)

export class Input {
  readonly path: string
  readonly #file: Readable
  readonly #closed: Promise<unknown>
  readonly #chunks: AsyncIterator<Buffer>
  #chunk: Buffer = Buffer.alloc(0)

  /** Takes over the descriptor. */
  constructor(path: string, fd: number, isGzipped: boolean) {
    this.path = path
    this.#file = sys.readStream(fd, CHUNK_BYTES)
    this.#closed = new Promise((resolve) => this.#file.once('close', resolve))
    const gunzip = isGzipped ? zlib().createGunzip({ chunkSize: CHUNK_BYTES }) : undefined
    this.#file.on('error', (error) => gunzip?.destroy(error))
    this.#chunks = (gunzip ? this.#file.pipe(gunzip) : this.#file)[Symbol.asyncIterator]()
  }

  /** Up to `length` bytes. None means the end. */
  *some(length: number): Task<Buffer> {
    if (this.#chunk.length === 0) {
      try {
        this.#chunk = (yield* awaiting(() => this.#chunks.next())).value ?? this.#chunk
      } catch (error) {
        if (codeOf(error)?.startsWith('Z_')) throw invalidArchive(this.path, 'is damaged or cut short')
        throw relabel(error, this.path)
      }
    }
    const bytes = this.#chunk.subarray(0, length)
    this.#chunk = this.#chunk.subarray(bytes.length)
    return bytes
  }

  /** Passes exactly `length` bytes to `write`, or drops them. */
  *pour(length: number, write?: (bytes: Buffer) => Task<void> | undefined): Task<void> {
    for (let left = length; left > 0; ) {
      const bytes = yield* this.some(left)
      if (bytes.length === 0) throw invalidArchive(this.path, 'is cut short, or is not a plain or gzipped tar file')
      left -= bytes.length
      const task = write?.(bytes)
      if (task) yield* task
    }
  }

  *read(length: number): Task<Buffer> {
    const pieces: Buffer[] = []
    yield* this.pour(length, (bytes) => void pieces.push(bytes))
    return pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces)
  }

  *close(): Task<void> {
    this.#chunks.return?.()?.catch(() => {})
    this.#file.destroy()
    yield* awaiting(() => this.#closed)
  }
}
