// Brings the home and its declared names to the policy. Only the home itself can stop the app from starting.

import type { Stats } from 'node:fs'
import {
  cannotHandOver,
  createDirectory,
  createUnplanted,
  foreignOwner,
  isDue,
  isSystem,
  type Outcome,
  protectedPath,
  type Request,
  reconcilePath,
  resolveWithParents,
  serve,
  trace,
} from '../core/index.js'
import { hasCode } from '../errors.js'
import { actsForOwner, decideExisting, permissions } from '../policy/decide.js'
import { GROUP_AND_OTHER, type Kind, leftBy, withoutWidening } from '../policy/mode.js'
import { asManaged, type Declared, sharesWithGroup } from '../policy/policy.js'
import { suspectedShare } from '../policy/record.js'
import * as sys from '../sys/fs.js'
import { peek, succeeds } from '../sys/io.js'
import { isWindows } from '../sys/platform.js'
import { inside, OUTSIDE, type Reach } from '../tree/exposure.js'
import { type Finding, isDelivered } from '../tree/findings.js'
import { pathOf } from '../tree/walk.js'
import { findingFor, openEntries, outsideProfile } from './findings.js'
import type { Names } from './names.js'
import { cutOffShares, groupShutOut, unreadableSecret } from './too-closed.js'
import { inHome } from './tree.js'

/** Root's entries are trusted, but one that is closed to us is of no use. Some mounts let us in whatever the mode. */
const isClosedToUs = ({ caller, path }: Request, stat: Stats | undefined): stat is Stats =>
  caller !== 0 && stat?.uid === 0 && !(stat.mode & GROUP_AND_OTHER) && !succeeds(() => sys.checkReadable(path))

interface Started {
  readonly outcome?: Outcome
  readonly findings: Finding[]
}

function reconcileHome(req: Request, stat: Stats | undefined): Started {
  try {
    const outcome = createUnplanted(req)
    const isPrivate = !((outcome.mode ?? 0) & GROUP_AND_OTHER) && outcome.action !== 'skipped'
    const now = actsForOwner(req) && !sharesWithGroup(req.policy) ? peek(req.path) : undefined
    const refused = now?.uid === 0 ? cannotHandOver(req) : undefined
    return { outcome, findings: isPrivate && !refused ? [] : findingFor(req, undefined, refused) }
  } catch (error) {
    // A common directory, such as /data, is used as it is, which is worth a word only if it is open.
    if (stat && hasCode(error, 'ERR_PROTECTED_PATH')) return { findings: findingFor(req, undefined) }
    if (stat && hasCode(error, 'ERR_CANNOT_PROTECT', 'ERR_SYMLINK', 'ERR_UNSAFE_ANCESTOR'))
      return { findings: findingFor(req, undefined, error) }
    throw error
  }
}

/** Root, run once on a volume, can't know whose it is and makes the directories its own. We take an empty one back. */
function reclaim(req: Request, stat: Stats, wanted: boolean): void {
  const removed = wanted && req.onVolume && !leftBy(req) && succeeds(() => sys.rmdir(req.path))
  if (!removed) throw foreignOwner(req.path, stat, req)
}

/** Only the shared directory itself follows the umask; its missing parents get the policy's mode. */
function createShare(req: Request): void {
  using _parent = resolveWithParents(req)
  createDirectory({ ...req, policy: asManaged(req.policy) })
}

/** Telling takes a look at the mount table, so only a secret that would otherwise be changed is asked about. */
function staysAsDelivered(req: Request): boolean {
  const stat = peek(req.path)
  return stat !== undefined && isDue(stat, decideExisting(req, stat)) && isDelivered(req, stat)
}

function reconcileName(home: Request, names: Names, name: string, kindOf: (name: string) => Kind): Started {
  const path = pathOf(home.path, { relative: name })
  // A declared name above a declared directory is made first, by its own declaration.
  const wanted = names.dirs.names(name) || names.dirs.namesBelow(name)
  const secret = names.isSecret(name)
  const directory = wanted || (!names.files.names(name) && peek(path)?.isDirectory())
  const req: Request = {
    ...home,
    path,
    kind: directory ? kindOf(name) : 'file',
    secret,
    secretParents: names.secretParents(name),
    home: names.enclosure,
  }
  let linked = false
  function reach(): Reach {
    const top = peek(home.path)
    // The home does not shield what a link leads to.
    return top && !linked ? inside(OUTSIDE, top) : OUTSIDE
  }
  try {
    const before = serve(req, () => sys.lstat(path))
    linked = before?.isSymbolicLink() === true
    if (!before && !wanted) return { findings: [] }
    if (names.isShared(name)) {
      if (!before) serve(req, createShare)
      return { findings: [] }
    }
    if (isClosedToUs(req, before)) reclaim(req, before, wanted)
    if (secret && staysAsDelivered(req)) return { findings: unreadableSecret(req, home) }
    const outcome = serve(req, wanted ? createDirectory : reconcilePath)
    const { reason } = outcome
    // What a carve-out leaves in the home was declared, and the home's own finding says if others can get there.
    const worthSaying = linked || reason === 'chmod-failed' || (secret && reason === 'foreign-owner')
    const findings = reason && worthSaying ? findingFor(req, reach()) : []
    return { outcome, findings: secret && findings.length === 0 ? unreadableSecret(req, home) : findings }
  } catch (error) {
    return { findings: findingFor(req, reach(), error) }
  }
}

/** `unrecorded` is what was declared, if the home has no record that counts. */
export function startUp(home: Request, names: Names, unrecorded: Declared | undefined): Finding[] {
  const { real, stat } = serve(home, () => trace(home.path, home.caller))
  if (isSystem(home, real)) throw protectedPath(home.path, real)
  if (isClosedToUs(home, stat) && stat.isDirectory()) throw foreignOwner(home.path, stat, home)

  // Others are let in only once the declared names are closed.
  const closed = stat ? withoutWidening(home.policy, stat.mode) : home.policy
  const first = reconcileHome({ ...home, policy: closed }, stat)
  const contents = inHome(home)
  const kindOf = names.directoryKinds()
  const declared = [...new Set([...names.all, ...names.matches()])]
  const ofNames = declared.map((name) => reconcileName(contents, names, name, kindOf))
  const last = closed === home.policy ? first : reconcileHome(home, stat)

  const started = [last, ...ofNames]
  const findings = started.flatMap((each) => each.findings)
  if (isWindows) return [...findings, ...outsideProfile(home)]
  const { mode, action } = last.outcome ?? {}
  if (stat && mode !== undefined) findings.push(...cutOffShares(home, names, permissions(stat), mode))
  if (stat && action === 'changed' && unrecorded && suspectedShare(unrecorded, stat) === 'group') {
    const outcomes = started.flatMap(({ outcome }) => outcome ?? [])
    findings.push(...groupShutOut(home, outcomes))
  }
  const reported = new Set(findings.map(({ path }) => path))
  return findings.concat(openEntries(home, names).filter(({ path }) => !reported.has(path)))
}
