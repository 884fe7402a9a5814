// On Linux an O_PATH descriptor holds an entry without opening it for I/O, and /proc/self/fd/N names what it holds.
// That stands in for openat(2), which Node lacks: a name that is swapped afterwards no longer matters.

import { hasCode } from '../errors.js'
import { fs } from '../node.js'
import { native } from '../text.js'

const O_PATH = 0o10000000
const { O_DIRECTORY, O_NOFOLLOW } = fs.constants

let available: boolean | undefined

/** False on macOS and Windows, without /proc, and under Node's permission model, which grants access by path. */
export function canPin(): boolean {
  available ??= process.platform === 'linux' && !('permission' in process) && fs.existsSync('/proc/self/fd')
  return available
}

export const pinnedPath = (fd: number): string => `/proc/self/fd/${fd}`

/** Holds whatever has this name, even a link. Closing the descriptor leaves SQLite's locks alone. */
export const pinEntry = (path: string): number => fs.openSync(native(path), O_PATH | O_NOFOLLOW)

/** Closes a descriptor that holds no unwritten data, so that a failure has nothing to tell. */
export function release(fd: number | undefined): void {
  try {
    if (fd !== undefined) fs.closeSync(fd)
  } catch {
    // The descriptor is gone even so.
  }
}

/** Such a descriptor, for `using`. */
export const closer = (fd: number): { readonly fd: number } & Disposable => ({
  fd,
  [Symbol.dispose]: () => release(fd),
})

/** Holds a directory if the kernel confirms that this is its real path, which shows that no link was followed. */
export function pinDirect(dir: string): number | undefined {
  let fd: number | undefined
  try {
    fd = fs.openSync(dir, O_PATH | O_DIRECTORY)
    if (fs.readlinkSync(pinnedPath(fd)) === dir) return fd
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
      fd = fs.openSync(`${pinnedPath(parent)}/${name}`, O_PATH | O_DIRECTORY | O_NOFOLLOW)
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ELOOP')) return undefined
      throw error
    } finally {
      release(parent)
    }
  }
  return fd
}
