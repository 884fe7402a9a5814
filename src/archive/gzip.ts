import type { PendingFile } from '../core/index.js'
import * as sys from '../sys/fs.js'
import { os, zlib } from '../sys/platform.js'
import { awaiting, type Task } from '../sys/task.js'

const MEMBER_BYTES = 512 * 1024

/** A gzip file may be several members in a row, so blocks are compressed side by side and written in order. */
export class GzipWriter {
  readonly #file: PendingFile
  /** Blocks that may wait while the next is filled. With that one, they leave a pool thread for the rest of the app. */
  readonly #width = Math.min(os().availableParallelism(), 2)
  readonly #pending: Promise<Buffer>[] = []
  #block = Buffer.allocUnsafe(MEMBER_BYTES)
  #length = 0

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
  }

  *#advance(count: number): Task<void> {
    this.#length += count
    if (this.#length < MEMBER_BYTES) return
    this.#compress()
    yield* this.#drain(this.#width)
  }

  #compress(): void {
    const block = this.#block.subarray(0, this.#length)
    const member = new Promise<Buffer>((resolve, reject) => {
      zlib().gzip(block, { chunkSize: block.length + 1024 }, (error, bytes) => (error ? reject(error) : resolve(bytes)))
    })
    // If the export fails first, nobody awaits it.
    member.catch(() => {})
    this.#pending.push(member)
    this.#block = Buffer.allocUnsafe(MEMBER_BYTES)
    this.#length = 0
  }

  *#drain(keep: number): Task<void> {
    for (const member of this.#pending.splice(0, this.#pending.length - keep)) {
      yield* this.#file.write(yield* awaiting(() => member))
    }
  }
}
