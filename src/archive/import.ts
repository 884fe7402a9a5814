// Unpacks an archive that anyone may have made.

import { openSync, type PathLike, type Request, request, tooLarge } from '../core/index.js'
import { hasCode, PrivateFsError } from '../errors.js'
import { COUNT, LIMIT, readOptions, type Schema } from '../options.js'
import * as sys from '../sys/fs.js'
import { copy, ifAble } from '../sys/io.js'
import { Pace, promised } from '../sys/loop.js'
import { isWindows, paths, rootOf, SEPARATOR } from '../sys/platform.js'
import { awaiting, runAsync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { lineageOf } from '../tree/patterns.js'
import { checkFileName } from '../tree/select.js'
import { GZIP_HEADER } from './gzip.js'
import { Input, invalidArchive } from './input.js'
import { Meter, type TransferResult } from './meter.js'
import { ownReason, type SkipReason } from './rules.js'
import type { Destination, StagedTree } from './staged-tree.js'
import { MOVE_OPTIONS, type MoveOptions, transfer } from './transfer.js'
import { type TarMember, TarReader } from './untar.js'

/** What `importArchive` takes. */
export interface ImportOptions extends MoveOptions {
  /** How many leading components of each name are dropped. Default: 1, an export's top directory. */
  strip?: number
  /** More, once unpacked, is `ERR_TOO_LARGE`. Default: 16 GiB. */
  maxBytes?: number
  /** More files, directories and links are `ERR_TOO_LARGE`. Default: 1,000,000. */
  maxEntries?: number
}

export const IMPORT_OPTIONS: Schema<ImportOptions> = {
  ...MOVE_OPTIONS,
  strip: COUNT,
  maxBytes: LIMIT,
  maxEntries: LIMIT,
}

/** The names that are kept until the end, those of directories, links and what is skipped, take memory. */
const NAME_BYTES_AN_ENTRY = 128
const MIN_NAME_BYTES = 16 * 1024 * 1024

const MAX_TARGET = 4095

/** Only a link's first components may be `..`. After a name, which may be or become a link, it could lead anywhere. */
function leadsOut(path: string, target: string): boolean {
  const names = target.split(SEPARATOR).filter((name) => name !== '' && name !== '.')
  const ups = names.lastIndexOf('..') + 1
  return rootOf(target) !== '' || ups >= path.split('/').length || names.slice(0, ups).some((name) => name !== '..')
}

class Unpacking {
  readonly #archive: string
  readonly #options: ImportOptions
  readonly #reader: TarReader
  readonly #tree: StagedTree
  readonly #meter: Meter
  readonly #used = { entries: 0, bytes: 0, names: 0 }
  /** What lies in these is left out with them. */
  readonly #leftOut = new Set<string>()
  /** The first two different beginnings that `strip` has dropped from a name. */
  readonly #tops = new Set<string>()

  constructor(archive: string, options: ImportOptions, reader: TarReader, tree: StagedTree, meter: Meter) {
    this.#archive = archive
    this.#options = options
    this.#reader = reader
    this.#tree = tree
    this.#meter = meter
  }

  #spend(entries: number, bytes: number, names = 0): void {
    const { maxEntries = 1_000_000, maxBytes = 16 * 1024 ** 3 } = this.#options
    const used = this.#used
    used.entries += entries
    used.bytes += bytes
    used.names += names
    if (used.bytes > maxBytes) throw tooLarge(this.#archive, maxBytes)
    if (used.entries <= maxEntries && used.names <= Math.max(maxEntries * NAME_BYTES_AN_ENTRY, MIN_NAME_BYTES)) return
    const message = `${quote(this.#archive)} holds more than ${maxEntries} entries, or names too long for so many. Raise maxEntries if that is expected.`
    throw new PrivateFsError('ERR_TOO_LARGE', message, this.#archive)
  }

  #invalid(name: string, problem: string, fix = 'It is not safe to unpack.'): PrivateFsError {
    return invalidArchive(this.#archive, `holds ${quote(name.slice(0, 300))}, ${problem}`, fix)
  }

  /** The path that a name stands for. It is empty for one that `strip` swallows. */
  #pathOf(name: string): string {
    const names = name.split('/').filter(Boolean)
    if (rootOf(name) || names.includes('..') || (isWindows ? /[\0\\]/ : /\0/).test(name))
      throw this.#invalid(name, 'which leaves the directory')
    const top = names.splice(0, this.#options.strip ?? 1).join('/')
    if (names.length > 0 && this.#tops.size < 2) this.#tops.add(top)
    return checkFileName(names.filter((each) => each !== '.').join('/'))
  }

  #skip(path: string, reason: SkipReason): void {
    this.#spend(0, 0, path.length)
    this.#meter.skip(path, reason)
  }

  /** Whether the path is, or lies in, something that this library keeps for itself. */
  #skipsOwn(path: string): boolean {
    if (!path.toLowerCase().includes('private-fs')) return false
    for (const each of lineageOf(path)) {
      const reason = ownReason(paths.posix.basename(each).toLowerCase())
      if (!reason) continue
      if (!this.#leftOut.has(each)) this.#skip(each, reason)
      this.#leftOut.add(each)
      return true
    }
    return false
  }

  *#take(member: TarMember, path: string): Task<void> {
    const [tree, meter] = [this.#tree, this.#meter]
    const { type, name, target, size, mtimeMs } = member
    if (type === 'directory') tree.directory(path, mtimeMs)
    // macOS puts a file with the extended attributes beside each member, the top directory too.
    else if (type === 'special' || (path === '' && /(^|\/)\._[^/]*$/.test(name)))
      return this.#skip(path || name, 'special-file')
    else if (path === '') throw this.#invalid(name, 'which strip would swallow', 'Pass a smaller strip, such as 0.')
    else if (type === 'link') {
      if (target === '' || target.length > MAX_TARGET || target.includes('\0'))
        throw this.#invalid(name, 'a link that no system could hold')
      this.#spend(0, 0, path.length + target.length)
      return tree.link(path, target, mtimeMs)
    } else if (type === 'file') {
      yield* tree.file(path, member, (write) => this.#reader.contents(size, meter.counting(write)))
    } else return yield* this.#takeHardLink(member, path)
    meter.count(1, 0)
  }

  /** It becomes a file of its own, since a mode can't be right for two names that may need different ones. */
  *#takeHardLink(member: TarMember, path: string): Task<void> {
    const [tree, meter] = [this.#tree, this.#meter]
    const first = this.#pathOf(member.target)
    const link = tree.links.get(first)
    if (link) return yield* this.#take({ ...member, type: 'link', target: link.target }, path)
    using from = tree.openFile(first)
    if (!from) throw this.#invalid(member.name, 'a hard link to a file that it lacks', 'Make it again.')
    this.#spend(0, sys.fstat(from.fd).size)
    yield* tree.file(path, member, (write) => copy(from.fd, meter.counting(write)))
    meter.count(1, 0)
  }

  *run(): Task<void> {
    const [tree, pace] = [this.#tree, new Pace()]
    let current = ''
    // A long name can imply a great many directories.
    tree.onDirectory = (path) => this.#spend(path === current || path === '' ? 0 : 1, 0, path.length)
    tree.onRepeat = (path) => {
      if (this.#tops.size > 1)
        throw this.#invalid(path, 'under two top directories, so one would be lost', 'Pass a smaller strip, such as 0.')
    }
    try {
      tree.directory('')
      for (let member = yield* this.#reader.next(); member; member = yield* this.#reader.next()) {
        this.#spend(1, member.size)
        current = this.#pathOf(member.name)
        if (!this.#skipsOwn(current)) yield* this.#take(member, current)
        if (pace.due) yield* pace.rest()
      }
      for (const [path, { target }] of tree.links) {
        if (tree.directories.has(path)) throw this.#invalid(path, 'both as a link and as a directory')
        // A home writes through a link at a declared name, so no archive gets to put one there.
        if (leadsOut(path, target) || tree.destination.follows?.(path)) {
          tree.links.delete(path)
          this.#skip(path, 'outside-link')
        }
        if (pace.due) yield* pace.rest()
      }
      this.#meter.count(tree.links.size, 0)
    } catch (error) {
      if (hasCode(error, 'ENOTDIR', 'EISDIR')) throw this.#invalid(current, 'both as a file and as a directory')
      throw error
    }
  }
}

function* unpack(archive: Request, destination: Destination, options: ImportOptions): Task<TransferResult> {
  const meter = new Meter(options)
  const { Header } = yield* awaiting(() => import('tar/header'))
  const fd = openSync(archive, 'r')
  // If it can't be read, reading it again says why.
  const isGzipped = ifAble(() => sys.readStart(fd, 2).equals(GZIP_HEADER.subarray(0, 2))) ?? false
  const input = new Input(archive.path, fd, isGzipped)
  try {
    const reader = new TarReader(input, Header)
    return yield* transfer(destination, options, meter, (tree) =>
      new Unpacking(archive.path, options, reader, tree, meter).run(),
    )
  } finally {
    yield* input.close()
  }
}

export function importInto(
  archive: PathLike,
  destination: Destination,
  options: ImportOptions,
): Promise<TransferResult> {
  const { path, policy } = destination.req
  return runAsync(unpack(request(archive, 'file', { policy, followSymlinks: true }), destination, options), path)
}

/**
 * Unpacks an export, or any tar file, into a directory with the policy's modes. Nothing changes there until the whole
 * archive has been read and found sound.
 */
export function importArchive(archive: PathLike, dir: PathLike, given?: ImportOptions): Promise<TransferResult> {
  return promised(() => {
    const options = readOptions(given, IMPORT_OPTIONS)
    return importInto(archive, { req: request(dir, 'dir', { policy: options.policy, followSymlinks: true }) }, options)
  })
}
