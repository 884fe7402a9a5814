// A policy in words, and what to tell someone who wants another. Pure.

import { octal } from '../text.js'
import { decideExisting, type Facts, type Reason } from './decide.js'
import { excessBits, type Rule } from './mode.js'
import { type Policy, type PolicySource, variableName } from './policy.js'

/** How to declare a carve-out: by variable where the app has a name, else by option. */
export function declare({ app }: Policy, suffix: string, option: string): string {
  return app ? `set ${variableName(app, suffix)}` : `pass ${option} to resolvePolicy`
}

export const declareManaged = (policy: Policy) => declare(policy, 'MANAGED=1', 'managed: true')

export const declareOwner = (policy: Policy, uid: number) => declare(policy, `UID=${uid}`, `owner: { uid: ${uid} }`)

const SOURCES: Readonly<Record<PolicySource, string>> = {
  options: ", from the app's options",
  variables: ', from the variables',
  record: ", from the home's record",
  default: '',
}

const LEFT: Readonly<Partial<Record<Reason, string>>> = {
  managed: 'left because the policy is managed',
  container: 'left because the policy is container',
  'skip-chmod': 'left because the policy is skip chmod',
  volume: "left because it is root's, on a volume for another account",
}

/** Why a repair keeps an open entry's mode, if it is the policy that keeps it. */
export function whyLeft(rule: Rule, entry: Facts): string | undefined {
  const { mode, reason } = decideExisting(rule, entry)
  if (!reason || !excessBits(rule, mode)) return undefined
  return LEFT[reason] ?? `left because it belongs to uid ${entry.uid}`
}

export function describePolicy(
  { managed, container, skipChmod, homeMode, owner, app }: Policy,
  source: PolicySource = 'default',
): string {
  const parts = [
    managed && 'managed',
    container && 'container',
    skipChmod && 'skip chmod',
    homeMode !== undefined && !managed && `home mode ${octal(homeMode)}`,
  ].filter(Boolean)
  const forOwner = owner ? `, for ${[owner.uid ?? '', owner.gid ?? ''].join(':')}` : ''
  return `${parts.join(', ') || 'default'}${forOwner}${app ? ` (app ${app})` : ''}${SOURCES[source]}`
}
