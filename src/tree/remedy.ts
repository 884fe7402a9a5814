// Shell commands that fix a finding without taking the app down.

import { isHardLinked } from '../core/index.js'
import { belongsToVolume, permissions, userOf } from '../policy/decide.js'
import { excessBits, GROUP_AND_OTHER, strictMode } from '../policy/mode.js'
import { sharesWithGroup } from '../policy/policy.js'
import { isSqliteName } from '../state/databases.js'
import { isUnmapped } from '../sys/machine.js'
import { octal, quote } from '../text.js'
import type { Issue } from './findings.js'

/** chmod's argument: the mode that the entry would get if no carve-out left it. */
function narrowing({ rule, stat }: Issue): string {
  if (sharesWithGroup(rule.policy)) return 'o-rwx'
  const mode = strictMode(rule, permissions(stat))
  return mode & GROUP_AND_OTHER ? octal(mode) : 'go-rwx'
}

/** The commands to run on the entry, in order, each lacking only its path. */
export function commandsFor(issue: Issue): string[] {
  const { code, rule, stat, standing } = issue
  const user = userOf(rule)
  const chown = `chown -h ${user}`
  if (standing || isHardLinked(stat)) return []
  if (code === 'stale-temp') return ['rm -r']
  const chmod = excessBits(rule, stat.mode) ? [`chmod ${narrowing(issue)}`] : []
  // Root, unless it is told whose the tree is, would be taking the app's files away.
  if (code === 'foreign-owner') return user === 0 || isUnmapped(stat.uid) ? [] : [chown, ...chmod]
  if (code !== 'open-mode' || (user === 0 && belongsToVolume(rule, stat))) return []
  // Narrowing root's entry without taking it over would lock the app out.
  return stat.uid === 0 && user !== 0 && !sharesWithGroup(rule.policy) ? [chown, ...chmod] : chmod
}

export function remedyFor(issue: Issue): string | undefined {
  const { path, code, stat, rule } = issue
  if (code !== 'hard-link' || issue.standing || isSqliteName(path)) {
    return (
      commandsFor(issue)
        .map((command) => `${command} ${quote(path)}`)
        .join(' && ') || undefined
    )
  }
  // A copy takes this name out of the set. That would cut a database off from its open connections.
  const copy = quote(`${path}.private-fs`)
  const owner = rule.caller === 0 ? ` -o ${stat.uid || userOf(rule)} -g ${stat.gid}` : ''
  const mode = octal(strictMode(rule, stat.mode & 0o777))
  return `install -m ${mode}${owner} ${quote(path)} ${copy} && mv -f ${copy} ${quote(path)}`
}
