// What a home remembers about its share, and when that may be believed. Pure.

import { octal } from '../text.js'
import { type Facts, permissions } from './decide.js'
import { declaresShare, GROUP, OTHER, SETGID } from './mode.js'
import { type Declared, isHomeMode, type Policy } from './policy.js'

/** A share as it was declared, and the mode that the home had under it. */
export interface ShareRecord {
  readonly managed: boolean
  readonly homeMode: number | undefined
  readonly mode: number
  /** The names that other accounts read on purpose, for the command, which has no app to declare them. */
  readonly shared: readonly string[]
}

const VERSION = 1

/** The record that a home should hold under a policy. One that shares nothing holds none. */
export function recordFor(policy: Policy, home: Facts, shared: readonly string[]): ShareRecord | undefined {
  const { managed, homeMode } = policy
  // A group's home that everyone can list is a finding, and the record is to count once its remedy has been run.
  const mode = permissions(home) & ~(managed && home.mode & 0o006 ? OTHER : 0)
  return declaresShare(policy) ? { managed, homeMode, mode, shared } : undefined
}

export function formatRecord({ managed, homeMode, mode, shared }: ShareRecord): string {
  const fields = { version: VERSION, managed, homeMode: homeMode && octal(homeMode), mode: octal(mode), shared }
  return `${JSON.stringify(fields, null, 2)}\n`
}

const modeIn = (text: unknown): number =>
  typeof text === 'string' && /^[0-7]{4}$/.test(text) ? Number.parseInt(text, 8) : Number.NaN

const isInnerName = (name: unknown): boolean =>
  typeof name === 'string' && !/[\0*]|(^|\/)\.{0,2}(\/|$)/.test(name) && name.isWellFormed()

export function parseRecord(text: string): ShareRecord | 'damaged' | 'newer' {
  let fields: Record<string, unknown>
  try {
    // This also drops a byte-order mark.
    fields = Object(JSON.parse(text.trim()))
  } catch {
    return 'damaged'
  }
  const { version, managed, shared } = fields
  if (typeof version === 'number' && version > VERSION) return 'newer'
  const homeMode = fields.homeMode === undefined ? undefined : modeIn(fields.homeMode)
  const mode = modeIn(fields.mode)
  const hasShare = typeof managed === 'boolean' && (homeMode === undefined ? managed : isHomeMode(homeMode))
  const isWhole = version === VERSION && hasShare && mode >= 0 && Array.isArray(shared) && shared.every(isInnerName)
  return isWhole ? { managed, homeMode, mode, shared } : 'damaged'
}

/** Whether only the home's owner or root can have written the file. A second name would let another account move it here. */
export const isAuthentic = (file: Facts & { readonly nlink: number }, home: Facts): boolean =>
  (file.uid === home.uid || file.uid === 0) && !(file.mode & 0o022) && file.nlink === 1

/** A record only confirms what is there. It is no excuse for a home that everyone can list, as an old install's is. */
export function confirms({ managed, homeMode = 0, mode }: ShareRecord, home: Facts): boolean {
  if (permissions(home) !== mode || mode & 0o006) return false
  return managed ? (mode & GROUP) !== 0 : (homeMode | (mode & SETGID)) === mode
}

/** What was declared for this run, with the record's share in place of one that it says nothing about. */
export function recall(declared: Declared, record: ShareRecord): Declared {
  const { managed, homeMode } = declared
  if (!record.managed) {
    return managed || homeMode !== undefined ? declared : { ...declared, homeMode: record.homeMode, source: 'record' }
  }
  const wantsOtherMode = homeMode !== undefined && homeMode !== record.homeMode && homeMode !== record.mode
  if (managed !== undefined || wantsOtherMode) return declared
  return { ...declared, managed: true, homeMode: homeMode ?? record.homeMode, source: 'record' }
}

/** A share that a home's mode suggests, although nothing declares it and no record confirms it. */
export function suspectedShare({ managed, homeMode }: Declared, { mode }: Facts): 'group' | 'others' | undefined {
  if (managed || homeMode !== undefined) return undefined
  const listable = mode & 0o004
  if (managed === undefined && mode & SETGID && mode & (listable ? 0o020 : GROUP)) return 'group'
  return !listable && mode & 0o001 ? 'others' : undefined
}
