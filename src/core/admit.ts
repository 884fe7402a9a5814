// The checks that an entry must pass before it is used or changed.

import type { Stats } from 'node:fs'
import { actsForOwner, isForeign, ownerCould, toleratesForeign, type Use } from '../policy/decide.js'
import { describeHost } from '../policy/host.js'
import { isDirectoryKind, isExcused } from '../policy/mode.js'
import { isSystemPath, type Tier, tierOf } from '../policy/protected.js'
import { type Place, statDir } from './locate.js'
import { beyondOwner, foreignOwner, hardLink, leafLink, protectedPath, wrongType } from './refusals.js'
import type { Request } from './request.js'

const READ = 4
const WRITE = 2

const isBehindLink = (req: Request, place: Place): boolean => place.linked && actsForOwner(req)

/** Behind a link, root acting for an account does only what that account could do itself. */
function admitBehindLink(req: Request, place: Place, stat: Stats | undefined, bit: number): void {
  if (isBehindLink(req, place) && !ownerCould(req, stat ?? statDir(place), bit)) {
    throw beyondOwner(req.path, place.real, req)
  }
}

export function admitType(req: Request, stat: Stats): void {
  const directory = isDirectoryKind(req.kind)
  if (stat.isSymbolicLink()) throw leafLink(req.path)
  if (!(directory ? stat.isDirectory() : stat.isFile())) throw wrongType(req.path, stat, directory)
}

function admitOwner(req: Request, place: Place, stat: Stats, use: Use): void {
  if (isForeign(req, stat) && !toleratesForeign(req, use, statDir(place))) throw foreignOwner(req.path, stat, req)
}

/** May this existing entry be used? */
export function admit(req: Request, place: Place, stat: Stats, use: Use): void {
  admitType(req, stat)
  admitOwner(req, place, stat, use)
  if (use === 'replace') admitBehindLink(req, place, undefined, WRITE)
  else if (use !== 'reconcile') admitBehindLink(req, place, stat, use === 'read' ? READ : WRITE)
}

/** May something be created here? A missing /var/lib that we made 0700 would break the host as surely as a chmod. */
export function admitCreation(req: Request, place: Place): void {
  if (isSystemPath(place.real, process.platform)) throw protectedPath(req.path, place.real)
  admitBehindLink(req, place, undefined, WRITE)
}

/** Is this what we created? Some mounts give every new entry to one fixed account, which takes a carve-out. */
export function admitCreated(req: Request, place: Place, stat: Stats): void {
  admitType(req, stat)
  admitOwner(req, place, stat, isExcused(req) ? 'reconcile' : 'write')
}

/** The stricter tier of a path as given and as resolved. */
export function protectionOf({ path, policy }: Request, real: string, stat: Stats | undefined): Tier | undefined {
  const host = describeHost(policy)
  const tiers = [path, real].map((each) => tierOf(each, stat, policy.container, host))
  return tiers.includes('system') ? 'system' : tiers.find(Boolean)
}

/** The refuse-root guard. */
export function refuseProtected(req: Request, real: string, stat: Stats): void {
  if (protectionOf(req, real, stat)) throw protectedPath(req.path, real)
}

export const isHardLinked = (stat: Stats): boolean => stat.nlink > 1 && !stat.isDirectory()

/** May the mode or owner of this existing entry be changed? */
export function admitChange(req: Request, place: Place, stat: Stats): void {
  refuseProtected(req, place.real, stat)
  if (isHardLinked(stat)) throw hardLink(req.path, stat)
  if (isBehindLink(req, place) && stat.uid !== req.policy.owner?.uid) throw beyondOwner(req.path, place.real, req)
}
