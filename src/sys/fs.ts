// Every system call that the library makes. Each is looked up when it is made, so a test can replace it in node:fs.

// Unlike Node's other modules, this one is imported, since only that lets a test runner put a mock in its place.
// tsup.config.ts says which builds keep it so.
import fs, { type BigIntStats, type Stats } from 'node:fs'
import type { FileHandle } from 'node:fs/promises'
import type { Readable } from 'node:stream'
import { fromBytes, native, REPLACEMENT } from '../text.js'
import { hasPermissionModel } from './platform.js'
import { step, type Task } from './task.js'

export const { O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY } = fs.constants

// Windows has none of these.
export const { O_DIRECTORY = 0, O_NOCTTY = 0, O_NOFOLLOW = 0, O_NONBLOCK = 0, O_SYNC = 0 } = fs.constants

const MAY_BE_MISSING = { throwIfNoEntry: false }

/** What has this name, if anything does. A link is not followed. */
export const lstat = (path: string): Stats | undefined => fs.lstatSync(native(path), MAY_BE_MISSING)
export const lstatExisting = (path: string): Stats => fs.lstatSync(native(path))
export const stat = (path: string): Stats => fs.statSync(native(path))
export const statIfThere = (path: string): Stats | undefined => fs.statSync(native(path), MAY_BE_MISSING)
export const exactStat = (path: string): BigIntStats => fs.statSync(native(path), { bigint: true })
export const fstat = (fd: number): Stats => fs.fstatSync(fd)
export const exactFstat = (fd: number): BigIntStats => fs.fstatSync(fd, { bigint: true })

/** Deno throws for a path that it keeps from us. */
export function exists(path: string): boolean {
  try {
    return fs.existsSync(native(path))
  } catch {
    return false
  }
}

/** A copy of a stat with another mode. */
export const withMode = (stat: Stats, mode: number): Stats =>
  Object.assign(Object.create(Object.getPrototypeOf(stat)), stat, { mode })

export const checkReadable = (path: string): void => fs.accessSync(path, fs.constants.R_OK)
export const realpath = (path: string): string => fs.realpathSync.native(path)
export const readText = (path: string, encoding: BufferEncoding): string => fs.readFileSync(path, encoding)
export const readdir = (path: string): string[] => fs.readdirSync(native(path))
/** Bun gives plain byte arrays. */
export const readdirBytes = (path: string): Uint8Array[] => fs.readdirSync(native(path), 'buffer')

/** Text that is not UTF-8 is rare, and reading bytes is slow, so only such a link is read again. Deno and Yarn give text even then. */
export function readlink(path: string): string {
  const text = fs.readlinkSync(native(path))
  return text.includes(REPLACEMENT) ? fromBytes(Buffer.from(fs.readlinkSync(native(path), 'buffer'))) : text
}

export const open = (path: string, flags: number, mode?: number): number => fs.openSync(native(path), flags, mode)
export const truncate = (fd: number): void => fs.ftruncateSync(fd)
/** The first bytes of a file. The descriptor's position stays, so it may be another's. */
export function readStart(fd: number, length: number): Buffer {
  const start = Buffer.allocUnsafe(length)
  return start.subarray(0, fs.readSync(fd, start, 0, length, 0))
}

export const close = (fd: number): void => fs.closeSync(fd)
export const mkdir = (path: string, mode: number): void => void fs.mkdirSync(native(path), mode)
export const rmdir = (path: string): void => fs.rmdirSync(native(path))
export const link = (from: string, to: string): void => fs.linkSync(native(from), native(to))
export const rename = (from: string, to: string): void => fs.renameSync(native(from), native(to))
export const symlink = (target: string, path: string): void => fs.symlinkSync(native(target), native(path))
export const unlink = (path: string): void => fs.unlinkSync(native(path))

/** Node takes a negative number for the present, but a Date as it is. */
const timeOf = (ms: number): number | Date => (ms < 0 ? new Date(Math.max(ms, -8.64e15)) : ms / 1000)

/** Sets an entry's times. A link is not followed. */
export const touch = (path: string, ms = Date.now()): void => fs.lutimesSync(native(path), timeOf(ms), timeOf(ms))

/** The same for a file that is open, by its descriptor where that is allowed. */
export const touchOpen = (fd: number, path: string, ms: number): void =>
  hasPermissionModel ? touch(path, ms) : fs.futimesSync(fd, timeOf(ms), timeOf(ms))

export const chmod = (path: string, mode: number): void => fs.chmodSync(native(path), mode)
export const chown = (path: string, uid: number, gid: number): void => fs.chownSync(native(path), uid, gid)
export const lchown = (path: string, uid: number, gid: number): void => fs.lchownSync(native(path), uid, gid)
export const fchmod = (fd: number, mode: number): void => fs.fchmodSync(fd, mode)
export const fchown = (fd: number, uid: number, gid: number): void => fs.fchownSync(fd, uid, gid)

// The calls below can take long, so the promise form sends them to the thread pool.

/** Below this size, a call takes less time than the trip to the thread pool. */
const INLINE_BYTES = 64 * 1024

/** One call moves less than 2 GiB. */
const MAX_CALL_BYTES = 2 ** 30

export function* read(fd: number, into: Buffer, offset: number): Task<number> {
  const length = Math.min(into.length - offset, MAX_CALL_BYTES)
  const now = () => fs.readSync(fd, into, offset, length, null)
  return length < INLINE_BYTES ? now() : yield* step(now, (done) => fs.read(fd, into, offset, length, null, done))
}

export const writeNow = (fd: number, bytes: Uint8Array, offset: number): number =>
  fs.writeSync(fd, bytes, offset, Math.min(bytes.length - offset, MAX_CALL_BYTES))

export function* write(fd: number, bytes: Uint8Array, offset: number): Task<number> {
  const length = Math.min(bytes.length - offset, MAX_CALL_BYTES)
  const now = () => writeNow(fd, bytes, offset)
  return length < INLINE_BYTES ? now() : yield* step(now, (done) => fs.write(fd, bytes, offset, length, null, done))
}

export const fsync = (fd: number): Task<void> =>
  step(
    () => fs.fsyncSync(fd),
    (done) => fs.fsync(fd, done),
  )

export const readdirSlowly = (path: string): Task<string[]> =>
  step(
    () => readdir(path),
    (done) => fs.readdir(native(path), done),
  )

/** Calls `changed` with the name of each entry of a directory that is made, removed or replaced. */
export const watch = (path: string, changed: (name: string) => void): { close(): void } =>
  fs
    .watch(native(path), { encoding: 'buffer', persistent: false }, (_, name) => name && changed(fromBytes(name)))
    .on('error', () => {})

/** The stream closes the descriptor. */
export const readStream = (fd: number, highWaterMark: number): Readable =>
  fs.createReadStream('', { fd, highWaterMark })

export const openHandle = (path: string, flags: number, mode: number): Promise<FileHandle> =>
  fs.promises.open(path, flags, mode)
export const closeLater = (fd: number): void => fs.close(fd, () => {})
export const unlinkLater = (path: string): Promise<void> => fs.promises.unlink(path)
