// Sets of relative paths and patterns. Only `*` and `**` are special, and both match names that start with a dot.

import { fold } from '../sys/platform.js'

const isPattern = (path: string): boolean => path.includes('*')

export const literals = (paths: readonly string[]): string[] => paths.filter((path) => !isPattern(path))

export const patterns = (paths: readonly string[]): string[] => paths.filter(isPattern)

/** The pattern of one name. Taking each literal part where it first occurs finds a match if there is one. */
export function matchesName(pattern: string, name: string): boolean {
  const [first = '', ...parts] = pattern.split('*')
  const last = parts.pop()
  if (last === undefined) return name === pattern
  if (!name.startsWith(first)) return false
  let from = first.length
  for (const part of parts) {
    const index = name.indexOf(part, from)
    if (index < 0) return false
    from = index + part.length
  }
  return name.length - last.length >= from && name.endsWith(last)
}

/** The places in a pattern's segments that can be reached once a path has been used up. */
function positionsAfter(segments: readonly string[], path: string): Set<number> {
  let positions = new Set([0])
  for (const name of path.split('/')) {
    const next = new Set<number>()
    for (const i of positions) {
      const segment = segments[i]
      if (segment === '**') {
        // It stands for no directory, or for this name and perhaps more.
        positions.add(i + 1)
        next.add(i).add(i + 1)
      } else if (segment !== undefined && matchesName(segment, name)) next.add(i + 1)
    }
    positions = next
  }
  return positions
}

export const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf('/'), 0))

export const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1)

/** A path and each directory above it, the shortest first. */
export function lineageOf(path: string): string[] {
  const lineage = []
  for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1)) lineage.push(path.slice(0, end))
  lineage.push(path)
  return lineage
}

/** Looking a path up takes the same time however many literal paths there are. */
export class PathSet {
  readonly #fold: (path: string) => string
  readonly #literals = new Set<string>()
  readonly #parents = new Set<string>()
  readonly #patterns: string[][]

  constructor(paths: readonly string[] = [], foldCase = fold) {
    this.#fold = foldCase
    this.#patterns = patterns(paths).map((pattern) => foldCase(pattern).split('/'))
    for (const path of literals(paths)) this.add(path)
  }

  get isEmpty(): boolean {
    return this.#literals.size === 0 && this.#patterns.length === 0
  }

  /** Adds a path in which no character is special. */
  add(path: string): void {
    const folded = this.#fold(path)
    this.#literals.add(folded)
    for (const parent of lineageOf(folded).slice(0, -1)) this.#parents.add(parent)
  }

  /** Whether the path was given literally. */
  names(path: string): boolean {
    return this.#literals.size > 0 && this.#literals.has(this.#fold(path))
  }

  has(path: string): boolean {
    if (this.names(path)) return true
    return this.#patterns.some((segments) => {
      const last = segments.at(-1) as string
      const folded = this.#fold(path)
      // Most paths fail on their last name, which is the cheapest to try.
      if (!matchesName(last, nameOf(folded))) return false
      return positionsAfter(segments, folded).has(segments.length)
    })
  }

  /** Whether a path that was given literally lies below this one. */
  namesBelow(path: string): boolean {
    return this.#parents.size > 0 && this.#parents.has(this.#fold(path))
  }

  /** Whether anything below this path could be in the set. */
  leadsTo(path: string): boolean {
    const goesOn = (segments: string[]) =>
      [...positionsAfter(segments, this.#fold(path))].some((i) => i < segments.length)
    return this.namesBelow(path) || this.#patterns.some(goesOn)
  }
}
