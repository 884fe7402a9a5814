// What a walk has to know to treat a directory as a home.

import type { Request } from '../core/index.js'
import { isVolume } from '../policy/decide.js'
import { peek } from '../sys/io.js'
import type { Job } from '../tree/scan.js'
import { selectShared } from '../tree/select.js'
import type { Names } from './names.js'

/** The rule for what lies in a home, which depends on whether that is a volume. */
export function inHome(home: Request): Request {
  const stat = peek(home.path)
  return { ...home, onVolume: stat && isVolume(home, stat) }
}

export function jobFor(home: Request, names: Names, repair: boolean): Job {
  const shared = selectShared(home.path, names.shared)
  return {
    repair,
    spared: { has: (name) => shared.has(name) && !names.isSecret(name), leadsTo: (name) => shared.leadsTo(name) },
    knowsShares: names.shared.length > 0,
    isSecret: (name) => names.namesSecret(name),
    follows: (name) => names.isLinkableSecret(name),
  }
}
