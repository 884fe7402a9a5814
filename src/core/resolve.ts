// Turns a path into a name in a `Dir`. Only trusted links are followed on the way. No other account can swap the
// directory afterwards, because its path is steady or because we hold it by descriptor.

import type { Stats } from 'node:fs'
import { hasCode, systemError } from '../errors.js'
import { judgeWay, lineage, ownEntryIn, type Step, type Way } from '../policy/ancestry.js'
import { mayFollow, passesForRoot, type Who } from '../policy/decide.js'
import { hasCarveOut } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { isSameEntry, lookOnWay } from '../sys/io.js'
import { isUnmapped } from '../sys/machine.js'
import { canPin, pinDirect, pinTraced } from '../sys/pin.js'
import { child, isWindows, paths, rootOf, SEPARATOR, withoutNamespace } from '../sys/platform.js'
import { Dir, type Place } from './dir.js'
import { keepsChanging, leafLink, notUtf8, untrustedLink, worldWritable } from './refusals.js'
import type { Request } from './request.js'

/** How often a step is repeated when another process changes the path under it. */
export const ATTEMPTS = 8

const MAX_LINKS = 40

function readLink(path: string, link: Stats): string {
  try {
    const text = sys.readlink(path)
    if (!text.isWellFormed()) throw notUtf8(path)
    // The text must come from the link whose maker we judge. Swapping a link out and back in moves its ctime.
    const again = sys.lstat(path)
    if (isSameEntry(link, again) && link.ctimeMs === again?.ctimeMs) return text
  } catch (error) {
    if (!hasCode(error, 'EINVAL', 'ENOENT')) throw error
  }
  throw keepsChanging(path)
}

/** Two unmapped owners may be two accounts, so such a link is judged by where it stands and not by its target. */
const isTrusted = (caller: number, link: Stats, parent: Stats, target: Stats | undefined): boolean =>
  link.uid !== caller && isUnmapped(link.uid) ? passesForRoot(parent) : mayFollow(caller, link, target)

/** Where a path leads. */
export interface Traced {
  /** The path with no link in it. */
  readonly real: string
  readonly stat: Stats | undefined
  readonly end: Step<Stats>
  /** Every entry that was passed, links too, up to the first that is missing. */
  readonly steps: readonly Step<Stats>[]
}

/** Follows an absolute path one component at a time, judging each link on the way. Its end need not exist. */
export function trace(path: string, caller: number): Traced {
  const steps: Step<Stats>[] = []
  let links = 0
  function follow(text: string, from?: Step<Stats>): Step<Stats> {
    const root = rootOf(text)
    let here: Step<Stats> = from && !root ? from : { path: root, stat: sys.lstat(root) }
    for (const name of text.slice(root.length).split(SEPARATOR)) {
      if (name === '' || name === '.') continue
      if (here.stat && !here.stat.isDirectory()) throw systemError('ENOTDIR', path)
      here = name === '..' ? (here.parent ?? here) : descend(here, name)
    }
    return here
  }
  function descend(parent: Step<Stats>, name: string): Step<Stats> {
    const entry = child(parent.path, name)
    const step = { path: entry, stat: parent.stat && lookOnWay(entry, parent.stat), parent }
    if (parent.stat) steps.push(step)
    if (!step.stat?.isSymbolicLink()) return step
    if (++links > MAX_LINKS) throw systemError('ELOOP', path)
    const target = follow(withoutNamespace(readLink(entry, step.stat)), parent)
    if (!isTrusted(caller, step.stat, parent.stat as Stats, target.stat)) throw untrustedLink(entry, step.stat, caller)
    return target
  }
  const end = follow(path)
  return { real: end.path, stat: end.stat, end, steps }
}

/** Who could interfere with an entry that we make in `dir`, for a program that will use it by this very path. */
export function wayInto(dir: string, who: Who): Way {
  const { steps, end } = trace(dir, who.caller)
  return judgeWay(who, [...steps, ownEntryIn(who, end)])
}

/** Where nothing can be held, refuses to act through a path that any account could redirect. */
export function refuseSwappable(req: Request, { swappableIn }: Way): void {
  if (swappableIn && !isWindows && !hasCarveOut(req.policy)) {
    throw worldWritable(req.path, swappableIn, 'swap it for a link')
  }
}

/** A reader passes `'read'`, and a creator the function that makes a missing directory. */
export type Intent = 'read' | 'change' | ((dir: string, linked: boolean) => void)

/** Past this many components, holding a directory by descriptor costs less than looking at each. */
const DEEP = /^(\/[^/]+){7}/

export function resolveDir(path: string, req: Request, intent: Intent, linked = false): Dir {
  const direct = DEEP.test(path) && canPin() ? pinDirect(path) : undefined
  if (direct !== undefined) {
    return new Dir(req, { real: path, pin: direct, way: () => judgeWay(req, trace(path, req.caller).steps) })
  }
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const { real, stat, end } = trace(path, req.caller)
    if (!stat) {
      if (typeof intent === 'string' || !end.parent) throw systemError('ENOENT', req.path)
      intent(real, linked)
      continue
    }
    if (!stat.isDirectory()) throw systemError('ENOTDIR', req.path)
    const way = judgeWay(req, lineage(end))
    if (way.steady || !canPin()) {
      if (intent !== 'read') refuseSwappable(req, way)
      return new Dir(req, { real, stat, way: () => way })
    }
    const pin = pinTraced(real)
    if (pin !== undefined) return new Dir(req, { real, pin, way: () => way })
  }
  throw keepsChanging(req.path)
}

/** A place that was resolved from a path. Disposing of it releases its directory. */
export class Resolved implements Place, Disposable {
  readonly dir: Dir
  readonly name: string
  readonly real: string
  readonly at: string
  readonly stat: Stats | undefined
  readonly linked: boolean

  constructor(dir: Dir, name: string, linked: boolean) {
    this.dir = dir
    this.name = name
    this.linked = linked
    try {
      const { real, at, stat } = dir.place(name)
      this.real = real
      this.at = at
      this.stat = stat
    } catch (error) {
      this[Symbol.dispose]()
      throw error
    }
  }

  [Symbol.dispose](): void {
    this.dir[Symbol.dispose]()
  }
}

export function resolve(req: Request, intent: Intent): Resolved {
  let path = req.path
  let linked = req.linked ?? false
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const place = new Resolved(resolveDir(paths.dirname(path), req, intent, linked), paths.basename(path), linked)
    if (!place.stat?.isSymbolicLink()) return place
    place[Symbol.dispose]()
    if (req.follow !== 'yes') throw leafLink(req)
    path = trace(place.real, req.caller).real
    linked = true
  }
  throw keepsChanging(req.path)
}
