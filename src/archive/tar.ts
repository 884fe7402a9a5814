import type { Stats } from 'node:fs'
import type { Header, HeaderData } from 'tar/header'
import type { Task } from '../sys/task.js'
import { toBytes } from '../text.js'
import type { GzipWriter } from './gzip.js'

const BLOCK = 512
const ZEROS = Buffer.alloc(2 * BLOCK)

/** What a ustar header can hold as it is. */
const FITS = /^[ -~]{0,99}$/

/** Writes tar members that are owner-only and name no account. */
export class TarWriter {
  entries = 0
  /** The size of the files' contents. */
  bytes = 0
  readonly #out: GzipWriter
  readonly #Header: typeof Header

  constructor(out: GzipWriter, header: typeof Header) {
    this.#out = out
    this.#Header = header
  }

  directory(name: string, stat: Stats): Task<void> {
    return this.#member(`${name}/`, { type: 'Directory', mode: 0o700, mtime: stat.mtime })
  }

  link(name: string, stat: Stats, linkpath: string): Task<void> {
    return this.#member(name, { type: 'SymbolicLink', mode: 0o700, mtime: stat.mtime, linkpath })
  }

  /** Takes the `stat.size` bytes that the file had when it was opened. Returns false if it has since shrunk. */
  *file(name: string, stat: Stats, fd: number, onPiece: () => void): Task<boolean> {
    const { size, mtime } = stat
    yield* this.#member(name, { type: 'File', mode: stat.mode & 0o100 ? 0o700 : 0o600, mtime, size })
    let missing = size
    for (let count = -1; missing > 0 && count !== 0; missing -= count) {
      count = yield* this.#out.pull(fd, missing)
      this.bytes += count
      onPiece()
    }
    yield* this.#pad(size, missing)
    return missing === 0
  }

  *end(): Task<void> {
    yield* this.#out.write(ZEROS)
    yield* this.#out.end()
  }

  *#member(name: string, data: HeaderData): Task<void> {
    const path = yield* this.#spill(name, 'NextFileHasLongPath')
    const linkpath = data.linkpath && (yield* this.#spill(data.linkpath, 'NextFileHasLongLinkpath'))
    yield* this.#header({ ...data, path, linkpath })
    this.entries++
  }

  /** GNU's long-name records hold bytes, so unlike pax they keep a name that is not UTF-8. */
  *#spill(text: string, type: HeaderData['type']): Task<string> {
    if (FITS.test(text)) return text
    const bytes = toBytes(`${text}\0`)
    yield* this.#header({ path: '././@LongLink', type, mode: 0o600, mtime: new Date(0), size: bytes.length })
    yield* this.#out.write(bytes)
    yield* this.#pad(bytes.length, 0)
    return 'long-name'
  }

  #header(data: HeaderData): Task<void> {
    const block = Buffer.allocUnsafe(BLOCK).fill(0)
    new this.#Header({ uid: 0, gid: 0, size: 0, ...data }).encode(block)
    return this.#out.write(block)
  }

  *#pad(size: number, missing: number): Task<void> {
    for (let left = missing + ((BLOCK - (size % BLOCK)) % BLOCK); left > 0; left -= ZEROS.length) {
      yield* this.#out.write(ZEROS.subarray(0, left))
    }
  }
}
