// Reads the members of a tar file. Names are taken as bytes, so that one which is not UTF-8 comes back as it was.

import type { Header } from 'tar/header'
import type { PrivateFsError } from '../errors.js'
import { ifAble } from '../sys/io.js'
import type { Task } from '../sys/task.js'
import { fromBytes } from '../text.js'
import { joinNames } from '../tree/select.js'
import { type Input, invalidArchive } from './input.js'
import type { FileFacts } from './staged-tree.js'
import { BLOCK, padding, ZEROS } from './tar.js'

export interface TarMember extends FileFacts {
  readonly type: 'file' | 'directory' | 'link' | 'hard-link' | 'special'
  readonly name: string
  readonly target: string
  /** The size of the file. Less is stored if it has holes. */
  readonly size: number
}

const TYPES: Readonly<Record<string, TarMember['type']>> = {
  File: 'file',
  OldFile: 'file',
  ContiguousFile: 'file',
  Directory: 'directory',
  SymbolicLink: 'link',
  Link: 'hard-link',
  CharacterDevice: 'special',
  BlockDevice: 'special',
  FIFO: 'special',
}

/** For a long name or a set of pax records, and for the padding after the archive's end. */
const MAX_EXTRA_BYTES = 1024 * 1024

/** Headers that describe the next member: a long name, a long target, pax records, and global ones. */
const MAX_EXTRA_HEADERS = 8

function textIn(bytes: Buffer): string {
  const end = bytes.indexOf(0)
  return fromBytes(end < 0 ? bytes : bytes.subarray(0, end))
}

export class TarReader {
  readonly #input: Input
  readonly #Header: typeof Header
  /** How much of the current member is still to be read, and the padding after that. */
  #stored = 0
  #padding = 0
  #hasHoles = false

  constructor(input: Input, header: typeof Header) {
    this.#input = input
    this.#Header = header
  }

  #damaged(): PrivateFsError {
    return invalidArchive(this.#input.path, 'is damaged, or is not a plain or gzipped tar file')
  }

  #number(text: string | undefined): number {
    if (/^\d{1,15}$/.test(text ?? '')) return Number(text)
    throw this.#damaged()
  }

  #decode(block: Buffer): Header {
    const header = ifAble(() => new this.#Header(block))
    if (!header?.cksumValid) throw this.#damaged()
    return header
  }

  /** Each record is `<length> <key>=<value>\n`. */
  #readPax(bytes: Buffer, into: Map<string, string>): void {
    for (let start = 0, end = 0; start < bytes.length && bytes[start] !== 0; start = end) {
      const [space, equals] = [bytes.indexOf(' ', start), bytes.indexOf('=', start)]
      end = start + this.#number(bytes.toString('latin1', start, space))
      if (equals < space || equals >= end || end > bytes.length) throw this.#damaged()
      into.set(bytes.toString('latin1', space + 1, equals), fromBytes(bytes.subarray(equals + 1, end - 1)))
    }
  }

  /** The next member, or nothing at the archive's end. What was not read of the last one is dropped. */
  *next(): Task<TarMember | undefined> {
    yield* this.#input.pour(this.#stored + this.#padding)
    const extra = new Map<string, string>()
    for (let count = 0; count < MAX_EXTRA_HEADERS; count++) {
      const block = yield* this.#input.read(BLOCK)
      if (count === 0 && block.equals(ZEROS.subarray(0, BLOCK))) return yield* this.#end()
      const header = this.#decode(block)
      const { type, size = 0 } = header
      if (type in TYPES) return this.#member(block, header, extra)
      if (!/Header|NextFileHasLong/.test(type) || type === 'TapeVolumeHeader') {
        throw invalidArchive(
          this.#input.path,
          `has a member of the type ${type}`,
          'Make it again without that option of tar.',
        )
      }
      if (!(size <= MAX_EXTRA_BYTES)) throw this.#damaged()
      const bytes = (yield* this.#input.read(size + padding(size))).subarray(0, size)
      if (type === 'NextFileHasLongPath') extra.set('path', textIn(bytes))
      else if (type === 'NextFileHasLongLinkpath') extra.set('linkpath', textIn(bytes))
      else if (type !== 'GlobalExtendedHeader') this.#readPax(bytes, extra)
    }
    throw this.#damaged()
  }

  #member(block: Buffer, header: Header, extra: Map<string, string>): TarMember {
    const prefix =
      block.toString('latin1', 257, 263) === 'ustar\0' ? textIn(block.subarray(345, block[475] ? 500 : 475)) : ''
    const name = extra.get('GNU.sparse.name') ?? extra.get('path') ?? joinNames(prefix, textIn(block.subarray(0, 100)))
    const target = extra.get('linkpath') ?? textIn(block.subarray(157, 257))
    // Node's own decoding takes a name that was cut at a slash for a directory's, so the type is read here.
    const isFile = block[156] === 0x30 || block[156] === 0
    const type = isFile ? (name.endsWith('/') ? 'directory' : 'file') : (TYPES[header.type] as TarMember['type'])
    const declared = () =>
      isFile && header.type === 'Directory' ? Number.parseInt(textIn(block.subarray(124, 136)), 8) : (header.size ?? 0)
    this.#stored = type === 'directory' ? 0 : extra.has('size') ? this.#number(extra.get('size')) : declared()
    if (!Number.isSafeInteger(this.#stored) || this.#stored < 0) throw this.#damaged()
    this.#padding = padding(this.#stored)
    this.#hasHoles = type === 'file' && extra.get('GNU.sparse.major') === '1'
    if (extra.has('GNU.sparse.size'))
      throw invalidArchive(this.#input.path, 'stores holes in an old way', 'Make it again without --sparse.')
    const mtimeMs = extra.has('mtime') ? Number(extra.get('mtime')) * 1000 : Number(header.mtime)
    const size = this.#hasHoles ? this.#number(extra.get('GNU.sparse.realsize')) : this.#stored
    return { type, name, target, size, mode: header.mode ?? 0, mtimeMs: Number.isFinite(mtimeMs) ? mtimeMs : 0 }
  }

  /** Reads on to the end of the input, which is where gzip's checksum is checked. */
  *#end(): Task<undefined> {
    for (let length = 0; length <= MAX_EXTRA_BYTES; ) {
      const bytes = yield* this.#input.some(ZEROS.length)
      if (bytes.length === 0 && length >= BLOCK) return undefined
      // Anything else here is a member that a blanked header would otherwise have hidden.
      if (bytes.length === 0 || !bytes.equals(ZEROS.subarray(0, bytes.length))) break
      length += bytes.length
    }
    throw this.#damaged()
  }

  #pour(length: number, write: (bytes: Buffer) => Task<void> | undefined): Task<void> {
    if (length > this.#stored) throw this.#damaged()
    this.#stored -= length
    return this.#input.pour(length, write)
  }

  /** Passes the current file's contents to `write`. */
  *contents(size: number, write: (bytes: Buffer) => Task<void>): Task<void> {
    if (!this.#hasHoles) return yield* this.#pour(size, write)
    // bsdtar stores a file with holes as lines of numbers, a count and then each part's offset and length, and the parts.
    const map: Buffer[] = []
    let lines: string[]
    do {
      yield* this.#pour(BLOCK, (bytes) => void map.push(bytes))
      const text = Buffer.concat(map).toString('latin1')
      if (text.length > MAX_EXTRA_BYTES / 8) throw this.#damaged()
      lines = text.split('\n')
    } while (lines.length < 2 * this.#number(lines[0]) + 2)
    const numbers = [...lines.slice(1, 2 * Number(lines[0]) + 1).map((line) => this.#number(line)), size, 0]
    for (let i = 0, position = 0; i < numbers.length; i += 2) {
      const [offset = 0, length = 0] = numbers.slice(i, i + 2)
      if (offset < position || offset + length > size) throw this.#damaged()
      for (; position < offset; position += ZEROS.length) yield* write(ZEROS.subarray(0, offset - position))
      yield* this.#pour(length, write)
      position = offset + length
    }
  }
}
