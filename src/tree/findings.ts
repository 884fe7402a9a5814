// What is wrong with an entry, and how to say it.

import type { Stats } from 'node:fs'
import { isHardLinked } from '../core/check.js'
import { isStale } from '../core/names.js'
import { declareOwner } from '../core/refusals.js'
import { isForeign, permissions, userOf } from '../policy/decide.js'
import { excessBits, GROUP, type Rule } from '../policy/mode.js'
import { octal, quote } from '../text.js'
import type { Exposure } from './exposure.js'
import { remedyFor } from './remedy.js'

/** Something that is not as the policy intends. */
export interface Finding {
  /** The absolute path. */
  path: string
  /** The permission bits. */
  mode?: number
  code: 'open-mode' | 'foreign-owner' | 'hard-link' | 'unreadable' | 'stale-temp' | 'unverified'
  exposure: Exposure
  message: string
  /** A shell command that fixes it, where there is a safe one. */
  remedy?: string
}

/** A finding before it is put into words, which most findings of a large tree never are. */
export interface Issue extends Pick<Finding, 'path' | 'code' | 'exposure'> {
  readonly rule: Rule
  readonly stat: Stats
  /** More to say, such as why a repair left it. */
  readonly note?: string
  /** Protected, or a mount point: it gets no remedy, for nobody should paste `chmod go-rwx /tmp`. */
  readonly untouchable?: boolean
}

/** The bits that let others in and should not. Only write access is of use on a socket. */
export const openBits = (rule: Rule, stat: Stats): number =>
  excessBits(rule, stat.mode) & (stat.isSocket() ? 0o022 : 0o077)

export function problemOf(rule: Rule, name: string, stat: Stats): Finding['code'] | undefined {
  if (stat.isSymbolicLink()) return undefined
  if (isForeign(rule, stat) && !rule.policy.managed) return 'foreign-owner'
  if (openBits(rule, stat)) return isHardLinked(stat) ? 'hard-link' : 'open-mode'
  return isStale(name, stat.mtimeMs) ? 'stale-temp' : undefined
}

const inWords = (list: string[]): string => list.join(', ').replace(/, (?!.*, )/, ' and ')

/** Such as "every account can read it" or, where a closed directory is in the way, "could". */
function whoCan({ rule, stat, exposure }: Issue): string {
  const bits = openBits(rule, stat)
  const verbs = stat.isDirectory() ? ['list', 'change', 'enter'] : ['read', 'write', 'run']
  const can = (who: string, access: number) =>
    `${who} ${exposure === 'shielded' ? 'could' : 'can'} ${inWords(verbs.filter((_, i) => access & (4 >> i)))} it`
  const other = bits & 7
  const group = (bits & GROUP) >> 3
  const parts = [other && can('every account', other), group & ~other && can(`group ${stat.gid}`, group)]
  return parts.filter(Boolean).join(', and ')
}

function whoOwns({ rule, stat }: Issue): string {
  const hint = userOf(rule) === 0 ? `; if that is the app's account, ${declareOwner(rule.policy, stat.uid)}` : ''
  return `uid ${stat.uid} owns it${hint}`
}

const PROBLEMS: Readonly<Record<Finding['code'], (issue: Issue) => string>> = {
  'open-mode': whoCan,
  'hard-link': (issue) => `${whoCan(issue)}, here or through another hard link`,
  'foreign-owner': whoOwns,
  'stale-temp': () => 'a write that never finished left it',
  unreadable: () => 'contents not checked',
  unverified: () => 'not checked',
}

export const problemText = (issue: Issue): string =>
  [PROBLEMS[issue.code](issue), issue.note].filter(Boolean).join('; ')

export function describe(issue: Issue): Finding {
  const { path, code, exposure, stat } = issue
  const message = `${quote(path)} has mode ${octal(stat.mode)}: ${problemText(issue)}.`
  const remedy = remedyFor(issue)
  return { path, mode: permissions(stat), code, exposure, message, ...(remedy && { remedy }) }
}

/** The worst first. */
export const EXPOSURES: readonly Exposure[] = ['listable', 'by-name', 'shielded']

export const RANKS = 9

/** Lower is worse: by exposure, then what others can change, what they can read, and the rest. */
export function rank({ code, exposure, rule, stat }: Issue): number {
  const open = code === 'open-mode' || code === 'hard-link'
  const changeable = code === 'foreign-owner' || (open && openBits(rule, stat) & 0o022)
  return EXPOSURES.indexOf(exposure) * 3 + (changeable ? 0 : open ? 1 : 2)
}
