// Turns a path into a place: a name in a directory that was reached through trusted links only, and that no other
// account can swap, because its path is steady or because we hold it by descriptor.

import type { Stats } from 'node:fs'
import { systemError } from '../errors.js'
import { fs, paths } from '../node.js'
import { isPlainDirectory, refuseSwappable } from './ancestors.js'
import { canPin, pinDirect, pinnedPath, pinTraced, release } from './pin.js'
import { keepsChanging, leafLink } from './refusals.js'
import type { Request } from './request.js'
import { lstat, trace } from './trace.js'

export interface Place {
  /** The path without links. It is for judging and for messages, not for system calls. */
  readonly real: string
  /** The entry and its directory, as system calls must name them. */
  readonly at: string
  readonly dirAt: string
  /** What stands there, which is never a link. */
  readonly stat: Stats | undefined
  /** A link was followed as the last component. */
  readonly linked: boolean
  /** Holds the directory, if it has to be held. Pass it to `release`. */
  readonly pin: number | undefined
}

/** How often a step is repeated when another process changes the path under it. */
export const ATTEMPTS = 8

export const child = (dir: string, name: string): string => (dir.endsWith(paths.sep) ? dir : dir + paths.sep) + name

export const statDir = (place: Place): Stats => fs.statSync(place.dirAt)

/** A reader passes `'read'`, a creator the function that makes a missing directory. */
type Intent = 'read' | 'change' | ((dir: string, linked: boolean) => void)

function holdDirectory(dir: string, req: Request, intent: Intent, linked: boolean): { dir: string; pin?: number } {
  if (isPlainDirectory(dir, req.caller)) return { dir }
  const direct = canPin() ? pinDirect(dir) : undefined
  if (direct !== undefined) return { dir, pin: direct }
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const { real, stat } = trace(dir, req.caller)
    if (!stat) {
      if (typeof intent === 'string' || real === paths.dirname(real)) throw systemError('ENOENT', req.path)
      intent(real, linked)
    } else if (!stat.isDirectory()) {
      throw systemError('ENOTDIR', req.path)
    } else if (canPin()) {
      const pin = pinTraced(real)
      if (pin !== undefined) return { dir: real, pin }
    } else {
      if (intent !== 'read') refuseSwappable(real, req)
      return { dir: real }
    }
  }
  throw keepsChanging(req.path)
}

export function resolve(req: Request, intent: Intent): Place {
  let path = req.path
  let linked = req.linked ?? false
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const name = paths.basename(path)
    const { dir, pin } = holdDirectory(paths.dirname(path), req, intent, linked)
    const real = child(dir, name)
    const dirAt = pin === undefined ? dir : pinnedPath(pin)
    const at = child(dirAt, name)
    try {
      const stat = lstat(at)
      if (!stat?.isSymbolicLink()) return { real, at, dirAt, stat, linked, pin }
    } catch (error) {
      release(pin)
      throw error
    }
    release(pin)
    if (!req.follow) throw leafLink(req.path)
    path = trace(real, req.caller).real
    linked = true
  }
  throw keepsChanging(req.path)
}
