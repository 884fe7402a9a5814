// What is wrong with an entry, and how to say it.

import type { Stats } from 'node:fs'
import { isHardLinked } from '../core/admit.js'
import { isStale } from '../core/names.js'
import { codeOf } from '../errors.js'
import { isForeign, isVolume, permissions } from '../policy/decide.js'
import { excessBits, GROUP, GROUP_AND_OTHER, type Rule, SETGID } from '../policy/mode.js'
import { octal, quote } from '../text.js'
import type { Exposure } from './exposure.js'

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
  readonly error?: unknown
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

/** Such as "every account can read it" or, where a closed directory is in the way, "could". */
export function whoCan({ rule, stat, exposure }: Issue): string {
  const bits = openBits(rule, stat)
  const verbs = stat.isDirectory() ? ['list', 'write to', 'enter'] : ['read', 'write', 'run']
  const can = (who: string, access: number) =>
    `${who} ${exposure === 'shielded' ? 'could' : 'can'} ${verbs.filter((_, i) => access & (4 >> i)).join(' and ')} it`
  const other = bits & 7
  const group = (bits & GROUP) >> 3
  const parts = [other && can('every account', other), group & ~other && can(`group ${stat.gid}`, group)]
  return parts.filter(Boolean).join(', and ')
}

/** chmod's argument for an open entry. */
export function narrowing({ policy, kind }: Rule, stat: Stats): string {
  if (policy.managed) return 'o-rwx'
  const crossed = (kind === 'home' || kind === 'passage') && policy.dirMode & GROUP_AND_OTHER
  return crossed ? octal(stat.mode & (policy.dirMode | SETGID)) : 'go-rwx'
}

function explain(issue: Issue): [problem: string, remedy?: string] {
  const { path, code, rule, stat, error } = issue
  const word = quote(path)
  const user = rule.policy.owner?.uid ?? rule.caller
  const open = `has mode ${octal(stat.mode)}: ${whoCan(issue)}`
  const chmod = `chmod ${narrowing(rule, stat)} ${word}`
  switch (code) {
    case 'foreign-owner':
      return [`belongs to uid ${stat.uid}, who can read and change it`, `chown -h ${user} ${word}`]
    case 'hard-link': {
      const copy = quote(`${path}.private-fs`)
      const remedy = `install -m ${octal(stat.mode & 0o700)} ${word} ${copy} && mv -f ${copy} ${word}`
      return [`${open}, and its ${stat.nlink} hard links share that mode`, remedy]
    }
    case 'stale-temp':
      return ['was left by a write that never finished', `rm -r ${word}`]
    case 'unreadable':
      return [`could not be read (${codeOf(error)}), so what it holds was not checked`]
    case 'unverified':
      return ['was not checked: Windows has no mode bits']
    case 'open-mode':
      if (rule.kind === 'home' && user === 0 && isVolume(rule, stat))
        return [`${open}, as a volume made for another account`]
      // Narrowing root's entry without taking it over would lock the app out.
      return [
        open,
        stat.uid === 0 && user !== 0 && !rule.policy.managed ? `chown -h ${user} ${word} && ${chmod}` : chmod,
      ]
  }
}

/** A protected path gets no remedy: nobody should paste `chmod go-rwx /tmp`. */
export function describe(issue: Issue, isProtected: boolean): Finding {
  const { path, code, exposure } = issue
  const [problem, remedy] = explain(issue)
  const finding: Finding = {
    path,
    mode: permissions(issue.stat),
    code,
    exposure,
    message: `${quote(path)} ${problem}.`,
  }
  return remedy && !isProtected ? { ...finding, remedy } : finding
}

const EXPOSURES: readonly Exposure[] = ['listable', 'by-name', 'shielded']

export const RANKS = 9

/** Lower is worse: by exposure, then what others can change, what they can read, and the rest. */
export function rank({ code, exposure, rule, stat }: Issue): number {
  const open = code === 'open-mode' || code === 'hard-link'
  const changeable = code === 'foreign-owner' || (open && openBits(rule, stat) & 0o022)
  return EXPOSURES.indexOf(exposure) * 3 + (changeable ? 0 : open ? 1 : 2)
}
