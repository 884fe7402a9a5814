// The few calls in a row that it takes to use a descriptor properly.

import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import * as sys from './fs.js'
import { sleep } from './loop.js'
import { isWindows } from './platform.js'
import type { Task } from './task.js'

/** Whatever has been swapped in since the last look, an open neither follows it nor waits for it. */
export const SAFE_FLAGS = sys.O_NOFOLLOW | sys.O_NONBLOCK | sys.O_NOCTTY

/** What a call returns, or nothing if it throws, for one whose failure has nothing to tell. */
export function ifAble<T>(call: () => T): T | undefined {
  try {
    return call()
  } catch {
    return undefined
  }
}

/** Whether such a call returned. */
export function succeeds(call: () => void): boolean {
  try {
    call()
    return true
  } catch {
    return false
  }
}

/** Gives nothing if the entry has gone, or become something else, since it was seen. */
export function ifThere<T>(call: () => T): T | undefined {
  try {
    return call()
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP', 'EINVAL', 'ENXIO')) return undefined
    throw error
  }
}

/** Closes a descriptor that holds no unwritten data. It is gone even if that fails. */
export function release(fd: number | undefined): void {
  if (fd !== undefined) succeeds(() => sys.close(fd))
}

/** Such a descriptor, for `using`. */
export class Closer implements Disposable {
  readonly fd: number

  constructor(fd: number) {
    this.fd = fd
  }

  [Symbol.dispose](): void {
    release(this.fd)
  }
}

export const closer = (fd: number): Closer => new Closer(fd)

/** Removes a private file of ours. A failure must not hide the error, or undo the success, that led here. */
export const discard = (path: string): void => void succeeds(() => sys.unlink(path))

/** What stands at a path, through links, if that can be seen. It only feeds findings. */
export const peek = (path: string): Stats | undefined => ifAble(() => sys.statIfThere(path))

/** Windows lets a process cross a directory that it may not examine. No mode is judged there, so its parent stands in. */
export function lookOnWay(path: string, parent: Stats): Stats | undefined {
  try {
    return sys.lstat(path)
  } catch (error) {
    if (isWindows && hasCode(error, 'EPERM', 'EACCES')) return parent
    throw error
  }
}

export const isSameEntry = (a: Stats | undefined, b: Stats | undefined): boolean =>
  a !== undefined && a.ino === b?.ino && a.dev === b.dev

/** Text that stands for one entry. Inode numbers can pass 2^53, where a number would run neighbours together. */
export function identityOf(path: string, stat: Stats): string {
  const { dev, ino } = Number.isSafeInteger(stat.ino) ? stat : sys.exactStat(path)
  return `${dev}:${ino}`
}

/** On a full disk, one write can return a short count and no error. */
export function* writeAll(fd: number, bytes: Uint8Array): Task<void> {
  for (let offset = 0; offset < bytes.length; ) offset += yield* sys.write(fd, bytes, offset)
}

export function writeAllNow(fd: number, bytes: Uint8Array): void {
  for (let offset = 0; offset < bytes.length; ) offset += sys.writeNow(fd, bytes, offset)
}

const COPY_BYTES = 1024 * 1024

/** Passes on up to `size` bytes, by default as many as the file has now. Returns how many there were. */
export function* copy(
  from: number,
  write: (bytes: Uint8Array) => Task<void>,
  size = sys.fstat(from).size,
): Task<number> {
  const buffer = Buffer.allocUnsafe(Math.min(size, COPY_BYTES))
  let copied = 0
  for (let length = -1; copied < size && length !== 0; copied += length) {
    length = yield* sys.read(from, buffer.subarray(0, size - copied), 0)
    yield* write(buffer.subarray(0, length))
  }
  return copied
}

/** Closes a file once `fill` has written it. NFS reports a failed write only at the close. */
export function* closing(fd: number, durable: boolean, fill: () => Task<unknown> | undefined): Task<void> {
  try {
    const task = fill()
    if (task) yield* task
    if (durable) yield* sys.fsync(fd)
  } catch (error) {
    release(fd)
    throw error
  }
  sys.close(fd)
}

/** Makes a directory's names survive a power cut. Windows, some file systems and a directory we may not read cannot. */
export function* flushDirectory(path: string): Task<void> {
  if (isWindows) return
  try {
    using dir = closer(sys.open(path, sys.O_RDONLY | sys.O_DIRECTORY))
    yield* sys.fsync(dir.fd)
  } catch (error) {
    if (!hasCode(error, 'EACCES', 'EINVAL', 'ENOTSUP', 'EOPNOTSUPP')) throw error
  }
}

/** What FAT and some network file systems say to a hard link. */
export const NO_HARD_LINKS = ['EPERM', 'EACCES', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EISDIR']

const WINDOWS_RETRIES = 10

/** Windows refuses to rename over a file for as long as a scanner or a reader has it open. */
export function* patiently<T>(attempt: () => T): Task<T> {
  for (let tries = 1; ; tries++) {
    try {
      return attempt()
    } catch (error) {
      if (tries > WINDOWS_RETRIES || !hasCode(error, 'EPERM', 'EACCES', 'EBUSY')) throw error
      yield* sleep(tries * 20)
    }
  }
}
