import type { Stats } from 'node:fs'
import type { Header, HeaderData } from 'tar/header'
import { isExecutable } from '../policy/mode.js'
import type { Task } from '../sys/task.js'
import { toBytes } from '../text.js'
import { joinNames } from '../tree/select.js'
import type { GzipWriter } from './gzip.js'
import type { Meter } from './meter.js'
import type { Sink } from './reader.js'

export const BLOCK = 512
export const ZEROS = Buffer.alloc(64 * BLOCK)

/** What fills a member's last block. */
export const padding = (size: number): number => (BLOCK - (size % BLOCK)) % BLOCK

const NO_OWNER: HeaderData = { uid: 0, gid: 0, size: 0 }

/** What a ustar header can hold as it is. */
const FITS = /^[ -~]{0,99}$/

/** A time that JavaScript can't hold as a date gives no valid header. */
const timeOf = ({ mtimeMs }: Stats): Date => new Date(Math.max(-8.64e15, Math.min(mtimeMs, 8.64e15)))

/** Writes tar members that are owner-only and name no account, below one top directory. */
export class TarWriter implements Sink {
  readonly #out: GzipWriter
  readonly #Header: typeof Header
  readonly #top: string
  readonly #meter: Meter

  constructor(out: GzipWriter, header: typeof Header, top: string, meter: Meter) {
    this.#out = out
    this.#Header = header
    this.#top = top
    this.#meter = meter
  }

  directory(path: string, stat: Stats): Task<void> {
    return this.#member(`${joinNames(this.#top, path)}/`, { type: 'Directory', mode: 0o700, mtime: timeOf(stat) })
  }

  link(path: string, stat: Stats, linkpath: string): Task<void> {
    return this.#member(`${this.#top}/${path}`, { type: 'SymbolicLink', mode: 0o700, mtime: timeOf(stat), linkpath })
  }

  *file(path: string, stat: Stats, fd: number | undefined, size: number): Task<boolean> {
    const mode = isExecutable(stat.mode) ? 0o700 : 0o600
    yield* this.#member(`${this.#top}/${path}`, { type: 'File', mode, mtime: timeOf(stat), size })
    let missing = size
    for (let count = -1; missing > 0 && count !== 0; missing -= count) {
      count = yield* this.#out.pull(fd as number, missing)
      this.#meter.count(0, count)
    }
    yield* this.#pad(size, missing)
    return missing === 0
  }

  *end(): Task<void> {
    yield* this.#out.write(ZEROS.subarray(0, 2 * BLOCK))
    yield* this.#out.end()
  }

  *#member(name: string, data: HeaderData): Task<void> {
    const path = yield* this.#spill(name, 'NextFileHasLongPath')
    const linkpath = data.linkpath && (yield* this.#spill(data.linkpath, 'NextFileHasLongLinkpath'))
    yield* this.#header({ ...data, path, linkpath })
    this.#meter.count(1, 0)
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
    // The constructor would copy the fields through several lists, which takes longer than encoding them.
    Object.assign(new this.#Header(), NO_OWNER, data).encode(block)
    return this.#out.write(block)
  }

  *#pad(size: number, missing: number): Task<void> {
    for (let left = missing + padding(size); left > 0; left -= ZEROS.length) {
      yield* this.#out.write(ZEROS.subarray(0, left))
    }
  }
}
