// What startup has to say about entries that keep out an account which is meant to get in.

import type { Stats } from 'node:fs'
import type { Outcome, Request } from '../core/index.js'
import { permissions } from '../policy/decide.js'
import { declare, declareManaged } from '../policy/describe.js'
import { admittedBits, ENTER, GROUP, OTHER } from '../policy/mode.js'
import { sharesWithGroup } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { peek, succeeds } from '../sys/io.js'
import { octal, quote } from '../text.js'
import type { Finding } from '../tree/findings.js'
import { lineageOf } from '../tree/patterns.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'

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

/** The command that lets other accounts through to a share, if a directory on the way lacks the bits `needed`. */
function opening(home: Request, way: readonly string[], needed: number): string | undefined {
  const closed = way
    .map((relative) => pathOf(home.path, { relative }))
    .filter((path) => !((peek(path)?.mode ?? 0) & needed))
  return closed.length > 0 ? `chmod ${needed & 0o001 ? 'o' : 'g'}+x ${closed.map(quote).join(' ')}` : undefined
}

/** The shared names that other accounts can't get to, although the home lets them in or has just stopped doing so. */
export function cutOffShares(home: Request, names: Names, previousMode: number, mode: number): Finding[] {
  const justClosed = previousMode & ENTER && !(mode & 0o001) && (mode & ENTER) !== (previousMode & ENTER)
  const needed = justClosed ? 0o001 : admittedBits(home.policy) & ENTER
  if (!needed) return []
  return names.shared.flatMap((relative) => {
    const path = pathOf(home.path, { relative })
    const stat = peek(path)
    if (!stat || names.isSecret(relative)) return []
    const chmod = opening(home, lineageOf(relative).slice(0, stat.isDirectory() ? undefined : -1), needed)
    const say = (cause: string, fix: string) =>
      `${quote(path)} is shared, but ${cause} keeps other accounts out. To let them through, ${fix}.`
    if (!justClosed) return chmod ? [tooClosed(path, stat, say('a closed directory', `run ${chmod}`), chmod)] : []
    const fix = declare(home.policy, 'HOME_MODE=0701', 'homeMode') + (chmod ? ` and run ${chmod}` : '')
    return [tooClosed(path, stat, say(`the home went from ${octal(previousMode)} to ${octal(mode)}, which`, fix))]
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
  const fix = `If the group shares it, ${declareManaged(policy)} and run ${commands.join(' && ')}.`
  return [tooClosed(path, stat, `${found} ${fix}`)]
}
