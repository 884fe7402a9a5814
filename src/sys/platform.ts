// Node's other modules, and what differs by platform.

export function lazy<T>(load: () => T): () => T {
  let loaded: T | undefined
  return () => (loaded ??= load())
}

// An `import` of a built-in evaluates every lazy getter on it, which loads far more of Node than we use.
export const paths = process.getBuiltinModule('node:path')
export const os = lazy(() => process.getBuiltinModule('node:os'))
export const crypto = lazy(() => process.getBuiltinModule('node:crypto'))
export const programs = lazy(() => process.getBuiltinModule('node:child_process'))
export const stringDecoder = lazy(() => process.getBuiltinModule('node:string_decoder'))
export const timers = lazy(() => process.getBuiltinModule('node:timers/promises'))
export const url = lazy(() => process.getBuiltinModule('node:url'))
export const util = lazy(() => process.getBuiltinModule('node:util'))
export const zlib = lazy(() => process.getBuiltinModule('node:zlib'))

export const { platform } = process
export const isWindows = platform === 'win32'

/** Node's permission model grants access by path, and denies fsync and other calls on a descriptor. */
export const hasPermissionModel = 'permission' in process

/** For the library's own small files, whose flush no caller can switch off. */
export const canFlush = !hasPermissionModel

interface Deno {
  permissions: { querySync(permission: { name: string }): { state: string } }
}

/** Whether the runtime judges each path that we write to. It would not take one through /proc for what it leads to. */
export function grantsByPath(): boolean {
  const deno = (globalThis as { Deno?: Deno }).Deno
  const lacks = (name: string) => deno !== undefined && deno.permissions.querySync({ name }).state !== 'granted'
  // Deno opens /proc only to a program that has every permission.
  return hasPermissionModel || ['read', 'write', 'net', 'env', 'sys', 'run', 'ffi'].some(lacks)
}

/** The account that the kernel checks access against. Windows reports every entry as uid 0. */
export const callerUid = (): number => process.geteuid?.() ?? 0

export const child = (dir: string, name: string): string => (dir.endsWith(paths.sep) ? dir : dir + paths.sep) + name

/** The start of an absolute path, such as `/` or `C:\`. It is empty for a relative one. */
export const rootOf = (path: string): string => (isWindows ? paths.parse(path).root : path.startsWith('/') ? '/' : '')

export const SEPARATOR = isWindows ? /[\\/]/ : '/'

/** Node adds the prefix for long paths itself, and can't look at the root of a path that has it. */
export const withoutNamespace = (path: string): string =>
  isWindows
    ? path.replace(/^[\\/]{2}[?.][\\/](?:(?=[a-z]:[\\/])|(unc[\\/]))/i, (_, share) => (share ? '\\\\' : ''))
    : path

const NO_FILE_ON_WINDOWS =
  /(^|\/)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\xb9\xb2\xb3]) *(\.|\/|$)|[:<>"|?]|[. ](\/|$)/i

/** Whether Windows takes a part of a tidy relative name for a device, for a stream of a file, or for another name. */
export const isNoFileOnWindows = (name: string): boolean => NO_FILE_ON_WINDOWS.test(name)

/** Where the file system usually ignores case, `Auth.json` is `auth.json`. */
export const fold = (path: string): string => (isWindows || platform === 'darwin' ? path.toLowerCase() : path)
