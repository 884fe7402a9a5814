// Follows a path one component at a time, judging each link on the way.

import type { Stats } from 'node:fs'
import { hasCode, systemError } from '../errors.js'
import { fs, isWindows, paths } from '../node.js'
import { mayFollow } from '../policy/decide.js'
import { fromBytes, native } from '../text.js'
import { keepsChanging, notUtf8, untrustedLink } from './refusals.js'

/** A path with no link in it, and what stands there. */
export interface Traced {
  readonly real: string
  readonly stat: Stats | undefined
}

type Visit = (path: string, stat: Stats | undefined, parent: Stats) => void

const MAX_LINKS = 40
const SEPARATOR = isWindows ? /[\\/]/ : '/'
const MAY_BE_MISSING = { throwIfNoEntry: false }

export const lstat = (path: string): Stats | undefined => fs.lstatSync(native(path), MAY_BE_MISSING)

export const isSameEntry = (a: Stats, b: Stats | undefined): boolean => a.ino === b?.ino && a.dev === b.dev

export const linkText = (path: string): string => fromBytes(fs.readlinkSync(native(path), 'buffer'))

function readLink(path: string, link: Stats): string {
  try {
    const text = linkText(path)
    if (!text.isWellFormed()) throw notUtf8(path)
    // The text must come from the link whose maker we judge. Swapping a link out and back in moves its ctime.
    const again = lstat(path)
    if (isSameEntry(link, again) && link.ctimeMs === again?.ctimeMs) return text
  } catch (error) {
    if (!hasCode(error, 'EINVAL', 'ENOENT')) throw error
  }
  throw keepsChanging(path)
}

/** Resolves an absolute path, whose end need not exist. `visit` sees each link and entry, and the first gap. */
export function trace(path: string, caller: number, visit?: Visit, links = { count: 0 }): Traced {
  let real = paths.parse(path).root
  let stat = lstat(real)
  for (const name of path.slice(real.length).split(SEPARATOR)) {
    if (name === '' || name === '.') continue
    const parent = stat
    if (parent && !parent.isDirectory()) throw systemError('ENOTDIR', path)
    real = paths.join(real, name)
    stat = lstat(real)
    if (parent && name !== '..') visit?.(real, stat, parent)
    if (!stat?.isSymbolicLink()) continue

    if (++links.count > MAX_LINKS) throw systemError('ELOOP', path)
    const text = readLink(real, stat)
    const target = trace(paths.isAbsolute(text) ? text : paths.join(real, '..', paths.sep) + text, caller, visit, links)
    if (!mayFollow(caller, stat, target.stat)) throw untrustedLink(real, stat, caller)
    real = target.real
    stat = target.stat
  }
  return { real, stat }
}
