// The checks that an entry must pass before it is used or changed.

import type { Stats } from 'node:fs'
import { judgeWay } from '../policy/ancestry.js'
import {
  actsForOwner,
  isForeign,
  ownerCould,
  type Plan,
  toleratesForeign,
  toleratesUnmapped,
  type Use,
} from '../policy/decide.js'
import { isDirectoryKind, isExcused, STICKY, WORLD_WRITE } from '../policy/mode.js'
import { asManaged, hasCarveOut } from '../policy/policy.js'
import { isProtectedPath, isSystemPath } from '../policy/protected.js'
import { isUnmapped } from '../sys/machine.js'
import { canPin } from '../sys/pin.js'
import { child, isWindows, paths, platform } from '../sys/platform.js'
import type { Place } from './dir.js'
import {
  beyondOwner,
  foreignOwner,
  hardLink,
  leafLink,
  ownedByServer,
  planted,
  protectedPath,
  unpinnable,
  worldWritable,
  wrongType,
} from './refusals.js'
import { type Request, serve } from './request.js'
import { type Traced, trace } from './resolve.js'

export const READ = 4
const WRITE = 2
export const SEARCH = 1

const isBehindLink = (req: Request, place: Place): boolean => place.linked === true && actsForOwner(req)

/** Whether the account could get to where a link leads, or root itself has chosen that way for it. */
function ownerCouldReach(req: Request, place: Place, stat: Stats | undefined): boolean {
  const { steps } = trace(req.path, req.caller)
  const lastLink = steps.findLastIndex((step) => step.stat?.isSymbolicLink())
  // So systemd gives a dynamic user its directory: through a link that only root can have put there.
  const isGiven = stat?.isDirectory() && stat.uid === req.policy.owner?.uid
  if (isGiven && judgeWay(req, steps.slice(0, lastLink + 1)).steady) return true
  // The directories that the link itself lies under were the caller's choice.
  const chosen = child(trace(paths.dirname(req.path), req.caller).real, '')
  return trace(place.real, req.caller).steps.every(
    ({ parent }) => !parent?.stat || chosen.startsWith(child(parent.path, '')) || ownerCould(req, parent.stat, SEARCH),
  )
}

/** Behind a link, root acting for an account does only what that account could do itself. */
function checkBehindLink(req: Request, place: Place, use: Use, stat: Stats | undefined): void {
  if (!isBehindLink(req, place)) return
  let could = ownerCouldReach(req, place, stat)
  if (stat && use !== 'replace') could &&= ownerCould(req, stat, use === 'read' ? READ : WRITE)
  else {
    const dir = place.dir.stat
    could &&= ownerCould(req, dir, WRITE) && !(stat && dir.mode & STICKY && stat.uid !== req.policy.owner?.uid)
  }
  if (!could) throw beyondOwner(req.path, place.real, req)
}

export function checkType(req: Request, stat: Stats): void {
  const directory = isDirectoryKind(req.kind)
  if (stat.isSymbolicLink()) throw leafLink(req)
  if (!(directory ? stat.isDirectory() : stat.isFile())) throw wrongType(req.path, stat, directory)
}

function checkForeign(req: Request, { dir }: Place, stat: Stats, use: Use): void {
  const tolerates = isUnmapped(stat.uid) ? toleratesUnmapped : toleratesForeign
  if (tolerates(req, use, dir.stat)) return
  throw foreignOwner(req.path, stat, req, tolerates({ ...req, policy: asManaged(req.policy) }, use, dir.stat))
}

/** May this existing entry be used? */
export function checkEntry(req: Request, place: Place, stat: Stats, use: Use): void {
  checkType(req, stat)
  if (isForeign(req, stat)) checkForeign(req, place, stat, use)
  if (use !== 'reconcile') checkBehindLink(req, place, use, stat)
}

/** May something be created here? A missing /var/lib that we made 0700 would break the host as surely as a chmod. */
export function checkCreation(req: Request, place: Place): void {
  if (isSystemPath(place.real, platform)) throw protectedPath(req.path, place.real)
  checkBehindLink(req, place, 'replace', undefined)
}

/** Is this what we created? Some mounts give every new entry to one fixed account, which must be declared. */
export function checkCreated(req: Request, place: Place, stat: Stats): void {
  checkType(req, stat)
  const use = isExcused(req) ? 'reconcile' : 'write'
  if (isForeign(req, stat) && !toleratesForeign(req, use, place.dir.stat)) throw ownedByServer(req, stat)
}

/** For a path that another program will use, unchecked. Any account could have put a directory or a link on it. */
export function refusePlanted(req: Request): Traced {
  const traced = serve(req, () => trace(req.path, req.caller))
  const step = judgeWay(req, traced.steps).planted
  if (step?.stat) throw planted(req.path, step.path, step.stat)
  return traced
}

/** For a file beside which other names have a meaning. `danger` is what anyone could then do. */
export function refuseWorldWritable(req: Request, dir: string, stat: Stats | undefined, danger: string): void {
  if (stat && stat.mode & WORLD_WRITE && !isWindows && !hasCarveOut(req.policy))
    throw worldWritable(req.path, dir, danger)
}

/** Whether a path is a system path, as given or as resolved. */
export const isSystem = ({ path }: Request, real: string): boolean =>
  [path, real].some((each) => isSystemPath(each, platform))

/** Whether a path is protected, as given or as resolved. */
export const isProtected = ({ path, policy, host }: Request, real: string, stat: Stats): boolean =>
  isProtectedPath(real, stat, policy, host) || (path !== real && isProtectedPath(path, stat, policy, host))

/** The refuse-root guard. */
export function refuseProtected(req: Request, real: string, stat: Stats): void {
  if (isProtected(req, real, stat)) throw protectedPath(req.path, real)
}

export const isHardLinked = (stat: Stats): boolean => stat.nlink > 1 && !stat.isDirectory()

/** May the mode or owner of this existing entry be changed? */
export function checkChange(req: Request, place: Place, stat: Stats, plan: Plan): void {
  refuseProtected(req, place.real, stat)
  if (isHardLinked(stat)) throw hardLink(req, stat, plan)
  if (isBehindLink(req, place) && stat.uid !== req.policy.owner?.uid) throw beyondOwner(req.path, place.real, req)
  // Unless its directory is held, root can't be sure which of its own files it would be giving away.
  if (req.caller === 0 && stat.uid === 0 && !canPin() && !place.dir.secures(stat)) throw unpinnable(req, stat, plan)
}
