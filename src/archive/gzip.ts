// One gzip member, since several readers stop after the first. Its blocks are still compressed side by side, as pigz
// does it: each is raw deflate that ends on a byte boundary, and one checksum covers them all.

import type { PendingFile } from '../core/index.js'
import * as sys from '../sys/fs.js'
import { os, zlib } from '../sys/platform.js'
import { awaiting, type Task } from '../sys/task.js'

const BLOCK_BYTES = 512 * 1024

/** Deflate, no time, Unix, and a comment by which a later export knows this one under any name. */
export const GZIP_HEADER = Buffer.from('\x1f\x8b\x08\x10\0\0\0\0\0\x03private-fs export 2\0', 'latin1')

/** A last block that is empty. */
const END = Buffer.of(3, 0)

export class GzipWriter {
  readonly #file: PendingFile
  /** Blocks that may wait while the next is filled. With that one, they leave a pool thread for the rest of the app. */
  readonly #width = Math.min(os().availableParallelism(), 2)
  readonly #pending: Promise<Buffer>[] = [Promise.resolve(GZIP_HEADER)]
  #block = Buffer.allocUnsafe(BLOCK_BYTES)
  #length = 0
  #checksum = 0
  #size = 0

  constructor(file: PendingFile) {
    this.#file = file
  }

  *write(bytes: Buffer): Task<void> {
    for (let offset = 0; offset < bytes.length; ) {
      const count = bytes.copy(this.#block, this.#length, offset)
      offset += count
      yield* this.#advance(count)
    }
  }

  /** Takes up to `size` bytes from a file, and returns how many there were. */
  *pull(fd: number, size: number): Task<number> {
    const count = yield* sys.read(fd, this.#block.subarray(0, this.#length + size), this.#length)
    yield* this.#advance(count)
    return count
  }

  *end(): Task<void> {
    if (this.#length > 0) this.#compress()
    yield* this.#drain(0)
    const trailer = Buffer.concat([END], END.length + 8)
    trailer.writeUInt32LE(this.#checksum, END.length)
    trailer.writeUInt32LE(this.#size % 2 ** 32, END.length + 4)
    yield* this.#file.write(trailer)
  }

  *#advance(count: number): Task<void> {
    this.#length += count
    if (this.#length < BLOCK_BYTES) return
    this.#compress()
    yield* this.#drain(this.#width)
  }

  #compress(): void {
    const block = this.#block.subarray(0, this.#length)
    const options = { chunkSize: block.length + 1024, finishFlush: zlib().constants.Z_SYNC_FLUSH }
    const deflated = new Promise<Buffer>((resolve, reject) => {
      zlib().deflateRaw(block, options, (error, bytes) => (error ? reject(error) : resolve(bytes)))
    })
    // If the export fails first, nobody awaits it.
    deflated.catch(() => {})
    this.#pending.push(deflated)
    this.#checksum = zlib().crc32(block, this.#checksum)
    this.#size += block.length
    this.#block = Buffer.allocUnsafe(BLOCK_BYTES)
    this.#length = 0
  }

  *#drain(keep: number): Task<void> {
    for (const deflated of this.#pending.splice(0, this.#pending.length - keep)) {
      yield* this.#file.write(yield* awaiting(() => deflated))
    }
  }
}
