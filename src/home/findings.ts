// What startup has to say about what it could not or may not fix.

import type { Stats } from 'node:fs'
import { isProtected, type Outcome, type Request, userHomeOf } from '../core/index.js'
import { codeOf, hasCode } from '../errors.js'
import { permissions } from '../policy/decide.js'
import { declare, declareManaged } from '../policy/describe.js'
import { admittedBits, GROUP, OTHER } from '../policy/mode.js'
import { sharesWithGroup } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { peek, succeeds } from '../sys/io.js'
import { withRealPath } from '../sys/machine.js'
import { isWindows } from '../sys/platform.js'
import { runSync } from '../sys/task.js'
import { octal, quote } from '../text.js'
import type { Reach } from '../tree/exposure.js'
import { describe, type Finding, judge, type Standing } from '../tree/findings.js'
import { lineageOf } from '../tree/patterns.js'
import { scan } from '../tree/scan.js'
import { pathInside } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'
import { inHome, jobFor } from './tree.js'

const SEARCH = 0o011

const CODES: Readonly<Record<string, Finding['code']>> = {
  ERR_CANNOT_PROTECT: 'open-mode',
  ERR_FOREIGN_OWNER: 'foreign-owner',
  ERR_HARD_LINK: 'hard-link',
}

function standingOf(req: Request, stat: Stats): Standing | undefined {
  if (sys.lstat(req.path)?.isSymbolicLink()) return 'link'
  return isProtected(req, sys.realpath(req.path), stat) ? 'protected' : undefined
}

/** The finding for an entry that is still not right, if it is not. `error` is why, where something was refused. */
export function findingFor(req: Request, reach: Reach | undefined, error?: unknown): Finding[] {
  const { path } = req
  const stat = peek(path)
  const judged = stat && !isWindows && !hasCode(error, 'ERR_SYMLINK', 'ERR_WRONG_TYPE')
  const issue = judged ? judge(req, { stat }, reach) : undefined
  const message = (error as Error | undefined)?.message
  if (issue) {
    const finding = describe({ ...issue, standing: standingOf(req, issue.stat) })
    return [message ? { ...finding, message } : finding]
  }
  if (!message) return []
  const mode = stat && permissions(stat)
  return [{ path, mode, code: CODES[codeOf(error) ?? ''] ?? 'unverified', exposure: 'shielded', message }]
}

/** Windows has no modes. A user's profile is closed to other accounts by its ACL, which what lies in it inherits. */
export function outsideProfile({ path, policy }: Request): Finding[] {
  const real = withRealPath(path).at(-1) as string
  if (withRealPath(userHomeOf(policy)).some((profile) => pathInside(profile, real) !== undefined)) return []
  const message = `${quote(path)} is not checked: Windows has no mode bits, and it lies outside the user's profile. Move it there, or see to its ACL.`
  return [{ path, code: 'unverified', exposure: 'listable', message }]
}

/** An entry that is too closed, rather than too open. */
const tooClosed = (path: string, stat: Stats, message: string, remedy?: string): Finding => ({
  path,
  mode: permissions(stat),
  code: 'unreadable',
  exposure: 'shielded',
  message,
  ...(remedy && { remedy }),
})

/** The finding for a declared secret that this account can't read, such as one that another member of the group made. */
export function unreadableSecret({ path, caller, policy }: Request, home: Request): Finding[] {
  const stat = peek(path)
  if (!stat || succeeds(() => sys.checkReadable(path))) return []
  const found = `${quote(path)} is a secret that this account (uid ${caller}) can't read: it has mode ${octal(stat.mode)} and belongs to uid ${stat.uid}.`
  const run = (command: string, value: unknown) =>
    `${command}${stat.isDirectory() ? ' -R' : ''} ${value} ${quote(path)}`
  if (stat.uid === caller) return [tooClosed(path, stat, found, run('chmod', 'u+rX'))]
  const gid = peek(home.path)?.gid
  if (!sharesWithGroup(policy) || stat.uid === 0 || gid === undefined) return [tooClosed(path, stat, found)]
  if (stat.gid === gid && stat.mode & 0o040)
    return [tooClosed(path, stat, `${found} Add this account to group ${gid}.`)]
  const remedy = `${run('chgrp', gid)} && ${run('chmod', 'g+rwX')}`
  return [tooClosed(path, stat, `${found} If the group is to share it, have that account run the remedy.`, remedy)]
}

/** The shared names that other accounts can't get to, although the home lets them in or has just stopped doing so. */
export function cutOffShares(home: Request, names: Names, previousMode: number, mode = previousMode): Finding[] {
  const justClosed = previousMode & SEARCH && !(mode & 0o001) && (mode & SEARCH) !== (previousMode & SEARCH)
  const needed = justClosed ? 0o001 : admittedBits(home.policy) & SEARCH
  if (!needed) return []
  const at = (relative: string) => pathOf(home.path, { relative })
  return names.shared.flatMap((name) => {
    const stat = peek(at(name))
    const way = lineageOf(name).slice(0, stat?.isDirectory() ? undefined : -1)
    const closed = way.filter((each) => !((peek(at(each))?.mode ?? 0) & needed)).map((each) => quote(at(each)))
    if (!stat || way.some((each) => names.isSecret(each)) || (!justClosed && closed.length === 0)) return []
    const chmod = closed.length > 0 ? `chmod ${needed & 0o001 ? 'o' : 'g'}+x ${closed.join(' ')}` : undefined
    const found = justClosed
      ? `the home went from ${octal(previousMode)} to ${octal(mode)}, which`
      : 'a closed directory'
    const steps = [justClosed && declare(home.policy, 'HOME_MODE=0701', 'homeMode'), chmod && `run ${chmod}`].filter(
      Boolean,
    )
    const message = `${quote(at(name))} is shared, but ${found} keeps other accounts out. To let them through, ${steps.join(' and ')}.`
    return [tooClosed(at(name), stat, message, justClosed ? undefined : chmod)]
  })
}

/** For a home that looked like a group's, and that startup has just closed because nothing said that it is one. */
export function groupShutOut({ path, policy }: Request, outcomes: readonly Outcome[]): Finding[] {
  const stat = peek(path)
  const commands = outcomes.flatMap(({ path, mode = 0, previousMode = mode }) =>
    previousMode & ~mode & GROUP ? `chmod ${octal(previousMode & ~OTHER)} ${quote(path)}` : [],
  )
  if (!stat || stat.mode & GROUP) return []
  const found = `${quote(path)} was open to group ${stat.gid}, and has been closed since no share is declared.`
  return [
    tooClosed(
      path,
      stat,
      `${found} If the group shares it, ${declareManaged(policy)} and run ${commands.join(' && ')}.`,
    ),
  ]
}

/** A home mode that lets others in leaves each entry in the home, and on the way to a share, to its own mode. */
export function openEntries(home: Request, names: Names): Finding[] {
  if (!(admittedBits(home.policy) & SEARCH)) return []
  const job = { ...jobFor(home, names, false), follows: undefined, onlyTowardsShares: true }
  try {
    const { findings } = runSync(scan(inHome(home), {}, job), home.path)
    return findings.filter(({ code, exposure }) => exposure !== 'shielded' && code !== 'stale-temp')
  } catch (error) {
    // A home that we may enter but not list is no reason not to start.
    return [{ path: home.path, code: 'unreadable', exposure: 'by-name', message: (error as Error).message }]
  }
}
