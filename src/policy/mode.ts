// The mode table. Pure.

import type { Facts } from './decide.js'
import { dirModeOf, fileModeOf, hasCarveOut, type Policy, toleratesOwners } from './policy.js'

export const STICKY = 0o1000
export const SETGID = 0o2000
export const GROUP = 0o070
export const OTHER = 0o007
export const GROUP_AND_OTHER = 0o077
/** The bits with which the group and others pass through a directory. */
export const ENTER = 0o011
export const WORLD_WRITE = 0o002

/**
 * A `parentOfShare` is a directory that others must cross to reach a deliberate share. In a home that declares its
 * shares, every other directory is `besideShare`. A `record` is the file in which a home remembers its share.
 */
export type Kind = 'file' | 'database' | 'record' | 'dir' | 'parentOfShare' | 'besideShare' | 'home'

/** Everything that a decision depends on, besides the entry itself. */
export interface Rule {
  readonly policy: Policy
  readonly kind: Kind
  readonly secret: boolean
  /** The uid that this process acts as. */
  readonly caller: number
  /** For a SQLite sidecar: the mode of its database. */
  readonly ceiling?: number
  /** The new file will replace another, and stays owner-only until it has that file's group. */
  readonly replaces?: boolean
  /** The entry lies in a home that is a volume. */
  readonly onVolume?: boolean
  /** For a lock or a list that every account which shares a directory must be able to change: that directory. */
  readonly commonIn?: Facts
  /** The new file is a program, which whoever may read it may run. */
  readonly executable?: boolean
  /** The new file is a secret that no group may read, even if it could read the file that is replaced. */
  readonly unshared?: boolean
  /** No bit is added, not even to give a home its mode. */
  readonly neverWidens?: boolean
  /** Root's entries in an account's directory are left as they are, rather than handed over or removed. */
  readonly keepsOwner?: boolean
}

export type CarveOut = 'skip-chmod' | 'managed' | 'container'

export const isExecutable = (mode: number): boolean => (mode & 0o100) !== 0

export const isDirectoryKind = (kind: Kind): boolean => kind !== 'file' && kind !== 'database' && kind !== 'record'

/** Whether a new entry keeps whatever the umask leaves of its creation mode. */
export function followsUmask({ policy, kind, secret, replaces, commonIn }: Rule): boolean {
  // Under a home mode, the directory no longer keeps other accounts away from a container's database.
  const isVolumeDatabase = policy.container && kind === 'database' && policy.homeMode === undefined
  return !secret && !replaces && !commonIn && (policy.managed || isVolumeDatabase)
}

/** The carve-out under which an existing entry keeps its mode. */
export function leftBy({ policy, kind, secret }: Rule): CarveOut | undefined {
  if (policy.skipChmod) return 'skip-chmod'
  if (secret) return undefined
  if (policy.managed) return 'managed'
  return policy.container && !isDirectoryKind(kind) ? 'container' : undefined
}

/** Whether a mode that won't stick is an outcome rather than an error. */
export const isExcused = ({ policy, secret }: Pick<Rule, 'policy' | 'secret'>): boolean =>
  secret ? policy.skipChmod : hasCarveOut(policy)

/** Where the shares are known, the home mode lets other accounts only into the directories that lead to them. */
const directoryMode = (policy: Policy, kind: Kind): number =>
  dirModeOf(policy) & ~(kind === 'besideShare' && !policy.managed ? OTHER : 0)

/** The same policy, with the mode that another library should give its directories in a home that declares shares. */
export const besideShares = (policy: Policy): Policy =>
  Object.freeze({ ...policy, dirMode: directoryMode(policy, 'besideShare') })

/** The group and other bits that the policy means an entry to have. */
function intendedBits({ policy, kind, secret, ceiling = 0 }: Rule): number {
  if (policy.managed) return GROUP
  if (secret) return 0
  if (kind === 'database') return GROUP
  return (isDirectoryKind(kind) ? directoryMode(policy, kind) : ceiling) & GROUP_AND_OTHER
}

/** The group and other bits of `mode` that nobody asked for. */
export const excessBits = (rule: Rule, mode: number): number => mode & GROUP_AND_OTHER & ~intendedBits(rule)

/** Accounts that share a directory must be able to break each other's dead locks in it, whatever their umask. */
function commonMode(policy: Policy, { mode }: Facts): number {
  if (!toleratesOwners(policy)) return 0o700
  return 0o700 | (mode & 0o020 ? GROUP : 0) | (mode & WORLD_WRITE ? OTHER : 0)
}

/** The mode to create an entry with or, given its `current` permission bits, the mode that it should have. */
export function decideMode(rule: Rule, current?: number): number {
  const { policy, kind } = rule
  const directory = isDirectoryKind(kind)
  if (current === undefined) {
    if (kind === 'record') return policy.managed && (rule.commonIn?.mode ?? 0) & GROUP ? 0o640 : 0o600
    if (rule.commonIn) return commonMode(policy, rule.commonIn) & (directory ? 0o777 : 0o666)
    if (rule.secret || rule.replaces) return directory || rule.executable ? 0o700 : 0o600
    if (rule.executable) return fileModeOf(policy) | ((fileModeOf(policy) & 0o444) >> 2)
    if (kind === 'database' && followsUmask(rule)) return 0o664
    return directory ? directoryMode(policy, kind) : fileModeOf(policy)
  }
  if (kind === 'home' && policy.homeMode !== undefined && !policy.managed) return policy.homeMode | (current & SETGID)
  if (leftBy(rule) || !excessBits(rule, current)) return current
  // The group's bits of a directory that has the home mode were meant.
  if (kind === 'besideShare' && !excessBits({ ...rule, kind: 'dir' }, current)) return current & ~OTHER
  // An entry that is too open was nobody's decision, so it loses every bit that no known share depends on.
  const shared = policy.managed || kind === 'parentOfShare' || rule.ceiling !== undefined
  return current & (0o700 | (shared ? intendedBits(rule) : 0) | (directory ? SETGID : 0))
}

/** The mode that an entry would get if no carve-out left it as it is. A group that shares it keeps its bits. */
export function strictMode(rule: Rule, current: number): number {
  if (rule.policy.managed) return current & ~OTHER
  return decideMode({ ...rule, policy: { ...rule.policy, container: false, skipChmod: false } }, current) & current
}

/** The bits with which a declared home mode lets other accounts in. */
export const admittedBits = ({ managed, homeMode = 0 }: Policy): number => (managed ? 0 : homeMode & GROUP_AND_OTHER)

/** Whether other accounts are let into a home on purpose. */
export const declaresShare = (policy: Policy): boolean => policy.managed || admittedBits(policy) !== 0

/** The same policy, less the bits of its home mode that would let more accounts into a home with this mode. */
export function withoutWidening(policy: Policy, current: number): Policy {
  const added = admittedBits(policy) & ~current
  return added ? { ...policy, homeMode: (policy.homeMode as number) & ~added } : policy
}
