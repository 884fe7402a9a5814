// The one way to judge an entry, for startup, an audit and the test kit, and how to say what is wrong with it.

import type { Stats } from 'node:fs'
import { isHardLinked, type Request } from '../core/index.js'
import { isForeign, looksDelivered, permissions, userOf } from '../policy/decide.js'
import { declareOwner, whyLeft } from '../policy/describe.js'
import { excessBits, GROUP, GROUP_AND_OTHER, type Rule } from '../policy/mode.js'
import { sharesWithGroup } from '../policy/policy.js'
import { isStale } from '../state/names.js'
import { isUnmapped, realIfThere } from '../sys/machine.js'
import { isReadOnly } from '../sys/mounts.js'
import { isWindows } from '../sys/platform.js'
import { octal, quote } from '../text.js'
import { type Exposure, exposureOf, exposureOfRoot, inside, OUTSIDE, type Reach } from './exposure.js'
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

/** Why an entry gets no remedy: nobody should paste `chmod go-rwx /tmp`, and a link's would act partly on its target. */
export type Standing = 'protected' | 'mount' | 'link'

/** What the caller knows about an entry that its stat does not show. */
interface Context {
  readonly standing?: Standing
  /** More to say, such as why a repair left it. */
  readonly note?: string
}

/** A finding before it is put into words, which most findings of a large tree never are. */
export interface Issue extends Pick<Finding, 'path' | 'code' | 'exposure'>, Context {
  readonly rule: Rule
  readonly stat: Stats
}

/** An entry as it was seen. */
interface Seen {
  readonly name?: string
  readonly stat: Stats
}

/** The bits that let others in and should not. Only write access is of use on a socket. */
const openBits = (rule: Rule, stat: Stats): number => excessBits(rule, stat.mode) & (stat.isSocket() ? 0o022 : 0o077)

function problemOf(rule: Rule, { name = '', stat }: Seen): Finding['code'] | undefined {
  if (stat.isSymbolicLink()) return undefined
  if (isForeign(rule, stat) && !sharesWithGroup(rule.policy)) return 'foreign-owner'
  if (openBits(rule, stat)) return isHardLinked(stat) ? 'hard-link' : 'open-mode'
  return isStale(name, stat.mtimeMs) ? 'stale-temp' : undefined
}

/** Whether a secret is one that the platform has mounted for the service, and that nobody here could or should change. */
export function isDelivered(req: Request, stat: Stats | undefined): boolean {
  if (!stat || !looksDelivered(req, stat, stat.uid === 0 || (isForeign(req, stat) && isUnmapped(stat.uid))))
    return false
  return isReadOnly(realIfThere(req.path))
}

/** What is wrong with an entry, if anything. `reach` is how far others get towards it; the top of a tree has none. */
export function judge(req: Request, seen: Seen, reach?: Reach, context: Context = {}): Issue | undefined {
  const code = problemOf(req, seen)
  if (!code || (req.secret && isDelivered(req, seen.stat))) return undefined
  const { stat } = seen
  const bits = code === 'open-mode' || code === 'hard-link' ? openBits(req, stat) : GROUP_AND_OTHER
  const exposure = reach ? exposureOf(reach, stat, bits, sharesWithGroup(req.policy)) : exposureOfRoot(bits)
  return { path: req.path, code, exposure, rule: req, stat, standing: context.standing, note: context.note }
}

/** For a directory whose contents were not seen. It is as exposed as they could be. */
export function unseen(
  req: Request,
  { stat }: Seen,
  reach: Reach | undefined,
  code: Finding['code'],
  context: Context,
): Issue {
  const exposure = exposureOf(inside(reach ?? OUTSIDE, stat), stat, GROUP_AND_OTHER, sharesWithGroup(req.policy))
  return { path: req.path, code, exposure: isWindows ? 'listable' : exposure, rule: req, stat, ...context }
}

const inWords = (list: string[]): string => list.join(', ').replace(/, (?!.*, )/, ' and ')

/** Such as "every account can read it" or, where a closed directory is in the way, "could". */
function whoCan({ rule, stat, exposure }: Issue, it: string): string {
  const bits = openBits(rule, stat)
  const verbs = stat.isDirectory() ? ['list', 'change', 'enter'] : ['read', 'write', 'run']
  const can = (who: string, access: number) =>
    `${who} ${exposure === 'shielded' ? 'could' : 'can'} ${inWords(verbs.filter((_, i) => access & (4 >> i)))} ${it}`
  const other = bits & 7
  const group = (bits & GROUP) >> 3
  const parts = [other && can('every account', other), group & ~other && can(`group ${stat.gid}`, group)]
  return parts.filter(Boolean).join(', and ')
}

function whoOwns({ rule, stat }: Issue, it: string): string {
  const hint =
    userOf(rule) === 0 && !isUnmapped(stat.uid)
      ? `; if that is the app's account, ${declareOwner(rule.policy, stat.uid)}`
      : ''
  return `uid ${stat.uid} owns ${it}${hint}`
}

const PROBLEMS: Readonly<Record<Finding['code'], (issue: Issue, it: string) => string>> = {
  'open-mode': whoCan,
  'hard-link': (issue, it) => `${whoCan(issue, it)}, here or through another hard link`,
  'foreign-owner': whoOwns,
  'stale-temp': (_, it) => `a process that was killed left ${it}`,
  unreadable: () => 'contents not checked',
  unverified: () => 'not checked',
}

const STANDINGS: Readonly<Record<Standing, string>> = {
  protected: 'left because it is a protected path',
  mount: 'a mount point, which is not entered',
  link: 'this is the target of a link',
}

/** Why a repair would leave an open entry, where nothing else in the finding says so. */
function excuse({ code, rule, stat, standing, note }: Issue): string | undefined {
  if (code !== 'open-mode' || note || standing === 'protected' || standing === 'mount') return undefined
  return stat.isFile() || stat.isDirectory() ? whyLeft(rule, stat) : 'left because it is a special file'
}

/** `it` is the word for the entry, or for a group of like entries. */
export const problemText = (issue: Issue, it: 'it' | 'them' = 'it'): string =>
  [PROBLEMS[issue.code](issue, it), issue.standing && STANDINGS[issue.standing], issue.note, excuse(issue)]
    .filter(Boolean)
    .join('; ')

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
