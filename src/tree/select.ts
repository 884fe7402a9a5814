// Names inside a directory, as callers write them and as walks see them.

import { pathText, trace } from '../core/index.js'
import { invalidArgument, invalidPath } from '../errors.js'
import { ifAble } from '../sys/io.js'
import { callerUid, isNoFileOnWindows, isWindows, paths, withoutNamespace } from '../sys/platform.js'
import { quote } from '../text.js'
import { PathSet, patterns } from './patterns.js'

/** Paths or patterns inside a directory, each with everything below it, or a test of such a path (`'logs/app.log'`). */
export type Selection = readonly string[] | ((relative: string) => boolean)

const PLAIN_NAME = /^(?:\.?[\w-][\w.-]*\/)*\.?[\w-][\w.-]*$/

const isWithin = (path: string, base: string): boolean =>
  path.startsWith(base) && (path.length === base.length || path[base.length] === '/')

export const joinNames = (a: string, b: string): string => (a && b ? `${a}/${b}` : a || b)

/** The way from one absolute path to another, with forward slashes. */
export const slashed = (from: string, to: string): string => paths.relative(from, to).replaceAll(paths.sep, '/')

/** The same, if it does not leave `dir`. */
export function pathInside(dir: string, path: string): string | undefined {
  const relative = slashed(dir, path)
  return isWithin(relative, '..') || paths.isAbsolute(relative) ? undefined : relative
}

/** Data that is written to a device is lost, and `token.json.` would get past a rule about `token.json`. */
export function checkFileName(relative: string): string {
  if (!isWindows || !isNoFileOnWindows(relative)) return relative
  throw invalidPath(
    relative,
    "is no file's name on Windows: it names a device, holds a character such as a colon, or ends in a dot or a space.",
  )
}

/** `name` as a tidy path from `dir`, with forward slashes. It is empty for `dir` itself. */
export function relativeName(dir: string, name: string): string {
  const isPlain = typeof name === 'string' && PLAIN_NAME.test(name)
  const relative = isPlain ? name : pathInside(dir, paths.resolve(dir, withoutNamespace(pathText(name))))
  if (relative === undefined) throw invalidPath(name, `leaves ${quote(dir)}. Use a name inside it.`)
  return checkFileName(relative)
}

/** The same, for a name that must not be `dir` itself. */
export function innerName(dir: string, name: string): string {
  const relative = relativeName(dir, name)
  if (relative) return relative
  throw invalidPath(name, `is ${quote(dir)} itself. Use a name inside it.`)
}

/** Each may be a pattern. */
export function innerNames(dir: string, option: string, names: readonly string[] = []): string[] {
  if (!Array.isArray(names)) throw invalidArgument(option, names, 'an array of names')
  return names.map((name) => innerName(dir, name))
}

export function refuseBraces(option: string, names: readonly string[]): void {
  const list = names.find((name) => /\{[^{},]*,[^{}]*\}/.test(name))
  if (list) throw invalidPath(list, `in ${option} would match nothing: braces are not expanded. Give each on its own.`)
}

export function literalNames(dir: string, option: string, names?: readonly string[]): string[] {
  const tidy = innerNames(dir, option, names)
  const [pattern] = patterns(tidy)
  if (pattern)
    throw invalidPath(pattern, `in ${option} would match nothing: there are no wildcards here. Name each path.`)
  return tidy
}

/** Paths and patterns, or a test that has nothing below any path. */
export type Selected = Pick<PathSet, 'names' | 'has' | 'namesBelow' | 'leadsTo'>

export function select(dir: string, option: string, selection: Selection | undefined): Selected {
  if (typeof selection !== 'function') {
    const names = innerNames(dir, option, selection)
    // A name without a wildcard may come from a listing, and is taken as it is.
    refuseBraces(option, patterns(names))
    return new PathSet(names)
  }
  function has(relative: string): boolean {
    const answer: unknown = (selection as (relative: string) => boolean)(relative)
    // A promise is always truthy, so it would select everything.
    if (typeof (answer as PromiseLike<unknown>)?.then !== 'function') return Boolean(answer)
    throw invalidArgument(`What ${option} returns`, answer, 'a function that is not async')
  }
  return Object.assign(new PathSet(), { has })
}

/** The names that are shared on purpose and, where one is a link to elsewhere in `dir`, its target. */
export function selectShared(dir: string, tidyNames: readonly string[]): Selected {
  const real = (name: string) => trace(paths.join(dir, name), callerUid()).real
  // A link that we may not follow shares nothing.
  const targets = tidyNames.flatMap((name) => ifAble(() => pathInside(real(''), real(name))) || [])
  return new PathSet([...tidyNames, ...targets])
}
