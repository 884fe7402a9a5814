// Whose entries may be used, and what should become of one. Pure.

import {
  type CarveOut,
  decideMode,
  followsUmask,
  GROUP,
  GROUP_AND_OTHER,
  isDirectoryKind,
  leftBy,
  OTHER,
  type Rule,
  SETGID,
  STICKY,
  WORLD_WRITE,
} from './mode.js'
import { type Owner, toleratesOwners } from './policy.js'

/** The part of a stat that decisions read. */
export interface Facts {
  readonly mode: number
  readonly uid: number
  readonly gid: number
}

/** Why an entry does not have the mode or owner that the default policy would give it. */
export type Reason = CarveOut | 'foreign-owner' | 'volume' | 'chmod-failed' | 'chown-failed' | 'unsupported-platform'

/** The mode that an entry should have and, where they matter, its uid and gid. */
export interface Plan extends Owner {
  readonly mode: number
  readonly reason?: Reason
}

/** `write` puts data into the entry itself; `replace` only takes over its name. */
export type Use = 'read' | 'reconcile' | 'write' | 'replace'

/** Whose call this is. */
export type Who = Pick<Rule, 'policy' | 'caller'>

export const permissions = (entry: Facts): number => entry.mode & 0o7777

export const isForeign = ({ policy, caller }: Who, { uid }: Facts): boolean =>
  uid !== caller && uid !== 0 && uid !== policy.owner?.uid

/** Whether another account's entry may be used all the same. */
export function toleratesForeign({ policy, secret }: Rule, use: Use, parent: Facts): boolean {
  // Anyone can put a name in a sticky directory first, so an owner there says nothing about a share.
  return toleratesOwners(policy) && !(parent.mode & STICKY) && !(secret && use === 'write')
}

/**
 * In a user namespace every account from outside, root too, shows as one unmapped owner. It is taken for root, except
 * where other accounts could have made the entry.
 */
export const passesForRoot = (parent: Facts): boolean => !(parent.mode & 0o022)

/** A link is safe if its maker could gain nothing by pointing it there. */
export const mayFollow = (caller: number, link: Facts, target: Facts | undefined): boolean =>
  link.uid === 0 || link.uid === caller || link.uid === target?.uid

/** Whether an unmapped owner's entry may be used. Its bytes are never changed, since nothing shows who would read them. */
export function toleratesUnmapped(rule: Rule, use: Use, parent: Facts): boolean {
  if (use === 'read' && passesForRoot(parent)) return true
  return toleratesForeign(rule, use, parent) && (use !== 'write' || isDirectoryKind(rule.kind))
}

/** Whether any account at all could have put this entry there. */
export const isPlanted = (who: Who, entry: Facts, parent: Facts): boolean =>
  isForeign(who, entry) && (parent.mode & WORLD_WRITE) !== 0

/** A root-owned directory that others may write was made for some other account, as a Kubernetes volume is. */
export const isVolume = ({ policy }: Who, home: Facts): boolean =>
  home.uid === 0 && (home.mode & 0o022) !== 0 && policy.owner?.uid === undefined

/** The volume itself, and what root put there for its group: narrowing those would lock the service out. */
export function belongsToVolume(rule: Rule, entry: Facts): boolean {
  if (rule.kind === 'home') return isVolume(rule, entry)
  // Root's own group gets read access by any umask, so only write access shows that it is meant.
  const forGroup = entry.mode & (entry.gid === 0 ? 0o020 : GROUP)
  return rule.onVolume === true && !rule.secret && entry.uid === 0 && forGroup !== 0
}

/** The account whose files these should be. */
export const userOf = ({ policy, caller }: Who): number => policy.owner?.uid ?? caller

/** Whether root works on behalf of an ordinary account. */
export const actsForOwner = ({ policy, caller }: Who): boolean => caller === 0 && Boolean(policy.owner?.uid)

/** Whether that account has an access bit (4 read, 2 write, 1 search) on the entry, or could give itself one. */
export function ownerCould({ policy }: Who, entry: Facts, bit: number): boolean {
  if (entry.uid === policy.owner?.uid) return true
  return (entry.mode & (entry.gid === policy.owner?.gid ? bit << 3 : bit)) !== 0
}

/** Whether the group's access differs from everyone else's, so that it matters which group it is. */
export const groupMatters = (mode: number): boolean => ((mode >> 3) & 7) !== (mode & 7)

export const changesOwner = (entry: Facts, { uid = entry.uid, gid = entry.gid }: Owner): boolean =>
  uid !== entry.uid || gid !== entry.gid

export const changes = (entry: Facts, plan: Plan): boolean =>
  plan.mode !== permissions(entry) || changesOwner(entry, plan)

export const differs = (before: Facts, after: Facts): boolean =>
  before.mode !== after.mode || changesOwner(before, after)

/** Only root can give an entry away, while anyone may try one of their own groups. */
function plan({ caller }: Who, mode: number, owner: Owner | undefined, reason?: Reason): Plan {
  return { mode, uid: caller === 0 ? owner?.uid : undefined, gid: owner?.gid, reason }
}

/** For an entry that we have just made, which the umask or the file system may have given another mode. */
export function decideCreated(rule: Rule, entry: Facts): Plan {
  const inherited = isDirectoryKind(rule.kind) ? entry.mode & SETGID : 0
  const mode = followsUmask(rule) ? permissions(entry) : decideMode(rule) | inherited
  const { commonIn, policy } = rule
  // Root's lock goes to the account whose directory it is, who could not otherwise break it once root has died.
  if (commonIn)
    return plan(rule, mode, {
      uid: policy.owner?.uid ?? commonIn.uid,
      gid: mode & GROUP ? commonIn.gid : policy.owner?.gid,
    })
  // A replacement goes straight to its final owner, who may be another.
  return plan(rule, mode, rule.replaces ? undefined : policy.owner)
}

/** For an entry that was there before us. */
export function decideExisting(rule: Rule, entry: Facts): Plan {
  const current = permissions(entry)
  if (isForeign(rule, entry)) return { mode: current, reason: 'foreign-owner' }
  if (belongsToVolume(rule, entry)) {
    return { mode: rule.kind === 'home' || leftBy(rule) ? current : current & ~OTHER, reason: 'volume' }
  }
  const mode = decideMode(rule, current) & (rule.neverWidens ? current : 0o7777)
  const handOver = rule.caller === 0 && entry.uid === 0 && !rule.policy.managed
  const left = mode === current && mode & GROUP_AND_OTHER ? leftBy(rule) : undefined
  const decided = plan(rule, mode, handOver ? rule.policy.owner : undefined, left)
  // Narrowing root's entry without handing it over would lock the owner out.
  return rule.keepsOwner && changesOwner(entry, decided) ? { mode: current } : decided
}

/** Under managed, a secret that its group could use stays so. Nothing is passed on from one that anyone could have planted. */
function decideSecretReplacement(rule: Rule, old: Facts, parent: () => Facts): Plan {
  const { owner, managed } = rule.policy
  const foreign = isForeign(rule, old)
  if (foreign && isPlanted(rule, old, parent())) return plan(rule, decideMode(rule), owner)
  // Root refreshing a service's token must not take it away from the service.
  const next = rule.caller === 0 && foreign && (managed || owner?.uid === undefined) ? old : owner
  const kept = managed && !rule.unshared ? old.mode & GROUP : 0
  return plan(rule, decideMode(rule) | kept, kept ? { uid: next?.uid, gid: old.gid } : next)
}

/** For a file that takes the place of `old`, which lies in `parent`. */
export function decideReplacement(rule: Rule, old: Facts, parent: () => Facts): Plan {
  if (rule.secret) return decideSecretReplacement(rule, old, parent)
  const { mode, uid = old.uid, gid = old.gid, reason } = decideExisting(rule, old)
  return plan(rule, mode & 0o777, leftBy(rule) ? { uid, gid } : rule.policy.owner, reason)
}

/** Whether the account that owned `old` could not read its `successor`. */
export const locksOutOwner = (old: Facts, successor: Facts, { mode }: Plan): boolean =>
  old.uid !== 0 && successor.uid !== old.uid && (mode & 0o444) === 0o400

/** Whether a secret may be taken from its owner. Where a group shares the home, only the home's owner may take one back. */
export const mayTakeOver = (rule: Rule, old: Facts, parent: Facts, home: Facts): boolean =>
  rule.secret && (!rule.policy.managed || userOf(rule) === home.uid || isPlanted(rule, old, parent))

/** How Kubernetes and systemd deliver a secret, on a read-only mount: the group's bits are there for the service. */
export const looksDelivered = ({ secret }: Rule, entry: Facts, isRoots: boolean): boolean =>
  secret && isRoots && !(entry.mode & OTHER)
