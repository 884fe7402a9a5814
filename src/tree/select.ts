// Names inside a directory, as callers write them and as walks see them.

import { invalidPath, pathText } from '../core/request.js'
import { invalidArgument } from '../errors.js'
import { isWindows, paths } from '../node.js'
import { quote } from '../text.js'

/** Paths inside a directory, each with everything below it, or a test of such a path (`'logs/app.log'`). */
export type Selection = readonly string[] | ((relative: string) => boolean)

const PLAIN_NAME = /^(?:\.?[\w-][\w.-]*\/)*\.?[\w-][\w.-]*$/

/** Where the file system usually ignores case, `Auth.json` is `auth.json`. */
export const fold = (path: string): string => (isWindows || process.platform === 'darwin' ? path.toLowerCase() : path)

export const isWithin = (path: string, base: string): boolean =>
  path.startsWith(base) && (path.length === base.length || path[base.length] === '/')

/** `name` as a tidy path from `dir`, with forward slashes. It is empty for `dir` itself. */
export function relativeName(dir: string, name: string): string {
  if (typeof name === 'string' && PLAIN_NAME.test(name)) return name
  const relative = paths.relative(dir, paths.resolve(dir, pathText(name)))
  const tidy = relative.replaceAll(paths.sep, '/')
  if (!isWithin(tidy, '..') && !paths.isAbsolute(relative)) return tidy
  throw invalidPath(name, `leaves ${quote(dir)}. Use a name inside it.`)
}

/** The same, for a name that must not be `dir` itself. */
export function innerName(dir: string, name: string): string {
  const relative = relativeName(dir, name)
  if (relative) return relative
  throw invalidPath(name, `is ${quote(dir)} itself. Use a name inside it.`)
}

export function innerNames(dir: string, option: string, names: readonly string[] = []): string[] {
  if (!Array.isArray(names)) throw invalidArgument(option, names, 'an array of names')
  return names.map((name) => innerName(dir, name))
}

export interface Selected {
  /** Whether the path was named, or passes the test. */
  has(relative: string): boolean
  /** Whether a named path lies below this one. */
  leadsTo(relative: string): boolean
}

export function select(dir: string, option: string, selection: Selection | undefined): Selected {
  if (typeof selection === 'function') return { has: selection, leadsTo: () => false }
  const names = innerNames(dir, option, selection).map(fold)
  const set = new Set(names)
  return {
    has: (relative) => set.size > 0 && set.has(fold(relative)),
    leadsTo: (relative) => names.some((name) => name.startsWith(`${fold(relative)}/`)),
  }
}

/** Whether `path` is `secret`, lies in it, or is a copy or a SQLite sidecar of it. */
export const belongsTo = (path: string, secret: string): boolean =>
  path.startsWith(secret) && /^($|[/\\.~]|-(wal|shm|journal)$)/.test(path.slice(secret.length))
