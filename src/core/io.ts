// The system calls that can take long, as steps.

import { hasCode } from '../errors.js'
import { fs, isWindows } from '../node.js'
import { release } from './pin.js'
import { step, type Task } from './task.js'

const { O_NOCTTY = 0, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants

/** Whatever has been swapped in since the last look, an open neither follows it nor waits for it. */
export const SAFE_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY

/** Below this size, a call takes less time than the trip to the thread pool. */
const INLINE_BYTES = 64 * 1024

/** One call moves less than 2 GiB. */
const MAX_CALL_BYTES = 2 ** 30

export function* readSome(fd: number, into: Buffer, offset: number): Task<number> {
  const length = Math.min(into.length - offset, MAX_CALL_BYTES)
  const now = () => fs.readSync(fd, into, offset, length, null)
  return length < INLINE_BYTES ? now() : yield* step(now, (done) => fs.read(fd, into, offset, length, null, done))
}

/** On a full disk, one write can return a short count and no error. */
export function* writeAll(fd: number, bytes: Uint8Array): Task<void> {
  for (let offset = 0; offset < bytes.length; ) {
    const length = Math.min(bytes.length - offset, MAX_CALL_BYTES)
    const now = () => fs.writeSync(fd, bytes, offset, length)
    offset +=
      length < INLINE_BYTES ? now() : yield* step(now, (done) => fs.write(fd, bytes, offset, length, null, done))
  }
}

const COPY_BYTES = 1024 * 1024

export function* copy(from: number, write: (bytes: Uint8Array) => Task<void>): Task<void> {
  const buffer = Buffer.allocUnsafe(Math.min(fs.fstatSync(from).size + 1, COPY_BYTES))
  for (let length = yield* readSome(from, buffer, 0); length > 0; length = yield* readSome(from, buffer, 0)) {
    yield* write(buffer.subarray(0, length))
  }
}

export const fsync = (fd: number): Task<void> =>
  step(
    () => fs.fsyncSync(fd),
    (done) => fs.fsync(fd, done),
  )

/** Closes a file once `fill` has written it. NFS reports a failed write only at the close. */
export function* closing(fd: number, durable: boolean, fill: Task<void>): Task<void> {
  try {
    yield* fill
    if (durable) yield* fsync(fd)
  } catch (error) {
    release(fd)
    throw error
  }
  fs.closeSync(fd)
}

/** Makes a directory's names survive a power cut. Windows, some file systems and a directory we may not read cannot. */
export function* flushDirectory(path: string): Task<void> {
  if (isWindows) return
  let fd: number | undefined
  try {
    fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_DIRECTORY)
    yield* fsync(fd)
  } catch (error) {
    if (!hasCode(error, 'EACCES', 'EINVAL', 'ENOTSUP', 'EOPNOTSUPP')) throw error
  } finally {
    release(fd)
  }
}

export const truncate = (fd: number): Task<void> =>
  step(
    () => fs.ftruncateSync(fd),
    (done) => fs.ftruncate(fd, done),
  )

export const rename = (from: string, to: string): Task<void> =>
  step(
    () => fs.renameSync(from, to),
    (done) => fs.rename(from, to, done),
  )

export const sleep = (ms: number): Task<void> =>
  step(
    () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
    (done) => setTimeout(done, ms, null),
  )

/** Removes a file of ours. A failure here must not hide the error, or undo the success, that led to it. */
export function discard(path: string): void {
  try {
    fs.unlinkSync(path)
  } catch {
    // What stays is private, and an audit reports it once it is stale.
  }
}
