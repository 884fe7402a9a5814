// Names inside a directory, as callers write them and as walks see them.

import { pathText, trace } from '../core/index.js'
import { invalidArgument, invalidPath } from '../errors.js'
import { SIDECARS } from '../state/databases.js'
import { callerUid, fold, paths } from '../sys/platform.js'
import { quote } from '../text.js'

/** Paths inside a directory, each with everything below it, or a test of such a path (`'logs/app.log'`). */
export type Selection = readonly string[] | ((relative: string) => boolean)

const PLAIN_NAME = /^(?:\.?[\w-][\w.-]*\/)*\.?[\w-][\w.-]*$/

export const isWithin = (path: string, base: string): boolean =>
  path.startsWith(base) && (path.length === base.length || path[base.length] === '/')

export const joinNames = (a: string, b: string): string => (a && b ? `${a}/${b}` : a || b)

/** The way from one absolute path to another, with forward slashes. */
export const slashed = (from: string, to: string): string => paths.relative(from, to).replaceAll(paths.sep, '/')

/** The same, if it does not leave `dir`. */
export function pathInside(dir: string, path: string): string | undefined {
  const relative = slashed(dir, path)
  return isWithin(relative, '..') || paths.isAbsolute(relative) ? undefined : relative
}

/** `name` as a tidy path from `dir`, with forward slashes. It is empty for `dir` itself. */
export function relativeName(dir: string, name: string): string {
  if (typeof name === 'string' && PLAIN_NAME.test(name)) return name
  const relative = pathInside(dir, paths.resolve(dir, pathText(name)))
  if (relative !== undefined) return relative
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
  const pattern = names.find((name) => typeof name === 'string' && name.includes('*'))
  if (pattern) throw invalidPath(pattern, `in ${option} would match nothing: there are no wildcards. Name each path.`)
  return names.map((name) => innerName(dir, name))
}

export interface Selected {
  /** Whether the path was named. */
  names(relative: string): boolean
  /** Whether it was named, or passes the test. */
  has(relative: string): boolean
  /** Whether a named path lies below it. */
  leadsTo(relative: string): boolean
}

export function select(dir: string, option: string, selection: Selection | undefined): Selected {
  if (typeof selection !== 'function') return selectNames(innerNames(dir, option, selection))
  function has(relative: string): boolean {
    const answer: unknown = (selection as (relative: string) => boolean)(relative)
    // A promise is always truthy, so it would select everything.
    if (typeof (answer as PromiseLike<unknown>)?.then !== 'function') return Boolean(answer)
    throw invalidArgument(`What ${option} returns`, answer, 'a function that is not async')
  }
  return { ...selectNames([]), has }
}

function selectNames(tidyNames: readonly string[]): Selected {
  const folded = tidyNames.map(fold)
  const set = new Set(folded)
  const names = (relative: string) => set.size > 0 && set.has(fold(relative))
  return { names, has: names, leadsTo: (relative) => folded.some((name) => name.startsWith(`${fold(relative)}/`)) }
}

/** The names that are shared on purpose and, where one is a link to elsewhere in `dir`, its target. */
export function selectShared(dir: string, tidyNames: readonly string[]): Selected {
  const real = (name: string) => trace(paths.join(dir, name), callerUid()).real
  const targets = tidyNames.flatMap((name) => {
    try {
      return pathInside(real(''), real(name)) || []
    } catch {
      // A link that we may not follow shares nothing.
      return []
    }
  })
  return selectNames([...tidyNames, ...targets])
}

/** Whether `path` is `secret`, lies in it, or is a copy or a SQLite sidecar of it. */
export function belongsTo(path: string, secret: string): boolean {
  if (!path.startsWith(secret)) return false
  const rest = path.slice(secret.length)
  return /^($|[/\\.~])/.test(rest) || SIDECARS.includes(rest)
}
