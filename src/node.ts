// An `import` of a built-in evaluates every lazy getter on it, which for node:fs loads all of Node's streams.

export const fs = process.getBuiltinModule('node:fs')
export const paths = process.getBuiltinModule('node:path')

function lazy<T>(load: () => T): () => T {
  let loaded: T | undefined
  return () => (loaded ??= load())
}

export const os = lazy(() => process.getBuiltinModule('node:os'))
export const crypto = lazy(() => process.getBuiltinModule('node:crypto'))
export const util = lazy(() => process.getBuiltinModule('node:util'))
export const zlib = lazy(() => process.getBuiltinModule('node:zlib'))

export const isWindows = process.platform === 'win32'

/** The account that the kernel checks access against. Windows reports every entry as uid 0. */
export const callerUid = (): number => process.geteuid?.() ?? 0
