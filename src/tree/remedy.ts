// Shell commands that fix a finding without taking the app down.

import { isHardLinked } from '../core/check.js'
import { isSqliteName } from '../core/names.js'
import { belongsToVolume, permissions, userOf } from '../policy/decide.js'
import { decideMode, GROUP_AND_OTHER } from '../policy/mode.js'
import { octal, quote } from '../text.js'
import type { Issue } from './findings.js'

/** chmod's argument: the mode that the entry would get if no carve-out left it. */
function narrowing({ rule, stat }: Issue): string {
  if (rule.policy.managed) return 'o-rwx'
  const strict = { ...rule, policy: { ...rule.policy, container: false, skipChmod: false } }
  const mode = decideMode(strict, permissions(stat)) & stat.mode
  return mode & GROUP_AND_OTHER ? octal(mode) : 'go-rwx'
}

/** The commands to run on the entry, in order, each lacking only its path. */
export function commandsFor(issue: Issue): string[] {
  const { code, rule, stat, standing } = issue
  const user = userOf(rule)
  const chown = `chown -h ${user}`
  if (standing || isHardLinked(stat)) return []
  if (code === 'stale-temp') return ['rm -r']
  // Root, unless it is told whose the tree is, would be taking the app's files away.
  if (code === 'foreign-owner') return user === 0 ? [] : [chown]
  if (code !== 'open-mode' || (user === 0 && belongsToVolume(rule, stat))) return []
  // Narrowing root's entry without taking it over would lock the app out.
  return [...(stat.uid === 0 && user !== 0 && !rule.policy.managed ? [chown] : []), `chmod ${narrowing(issue)}`]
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
  const mode = octal(stat.mode & (rule.policy.managed ? 0o770 : 0o700))
  return `install -m ${mode}${owner} ${quote(path)} ${copy} && mv -f ${copy} ${quote(path)}`
}
