// On Linux an O_PATH descriptor holds an entry without opening it for I/O, and /proc/self/fd/N names what it holds.
// That stands in for openat(2), which Node lacks: a name that is swapped afterwards no longer matters.

import { hasCode } from '../errors.js'
import * as sys from './fs.js'
import { ifThere, release } from './io.js'
import { grantsByPath, platform } from './platform.js'

const O_PATH = 0o10000000

let available: boolean | undefined

/** False on macOS and Windows, without /proc, and under a runtime that grants access by path. */
export function canPin(): boolean {
  available ??= platform === 'linux' && !grantsByPath() && sys.exists('/proc/self/fd')
  return available
}

export const pinnedPath = (fd: number): string => `/proc/self/fd/${fd}`

/** Holds whatever has this name, even a link. Closing the descriptor leaves SQLite's locks alone. */
export const pinEntry = (path: string): number => sys.open(path, O_PATH | sys.O_NOFOLLOW)

/** Holds a directory if the kernel confirms that this is its real path, which shows that no link was followed. */
export function pinDirect(dir: string): number | undefined {
  let fd: number | undefined
  try {
    fd = sys.open(dir, O_PATH | sys.O_DIRECTORY)
    if (sys.readlink(pinnedPath(fd)) === dir) return fd
  } catch {
    // The caller goes on to trace the path, which finds the cause.
  }
  release(fd)
  return undefined
}

/** Holds a traced directory, or nothing if part of its path has since vanished or become a link. */
export function pinTraced(dir: string): number | undefined {
  const direct = pinDirect(dir)
  if (direct !== undefined) return direct
  // A file system that ignores case may spell the path otherwise, so descend by descriptor instead.
  let fd = pinEntry('/')
  for (const name of dir.split('/').filter(Boolean)) {
    const parent = fd
    try {
      fd = sys.open(`${pinnedPath(parent)}/${name}`, O_PATH | sys.O_DIRECTORY | sys.O_NOFOLLOW)
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP')) return undefined
      throw error
    } finally {
      release(parent)
    }
  }
  return fd
}

const LARGE_BYTES = 16 * 1024 * 1024

/** Runs `unname`, which takes away the name of a file of this size. Freeing a large one is left to the thread pool. */
export function freeing(path: string, size: number, unname: () => void): void {
  const held = size > LARGE_BYTES && canPin() ? ifThere(() => pinEntry(path)) : undefined
  try {
    unname()
  } finally {
    if (held !== undefined) sys.closeLater(held)
  }
}
