// A policy in words, and what to tell someone who wants another. Pure.

import { octal } from '../text.js'
import { type Policy, variableName } from './policy.js'

/** How to declare a carve-out: by variable where the app has a name, else by option. */
export function declare({ app }: Policy, suffix: string, option: string): string {
  return app ? `set ${variableName(app, suffix)}` : `pass ${option} to resolvePolicy`
}

export const declareOwner = (policy: Policy, uid: number) => declare(policy, `UID=${uid}`, `owner: { uid: ${uid} }`)

export function describePolicy({ managed, container, skipChmod, homeMode, owner, app }: Policy): string {
  const parts = [
    managed && 'managed',
    container && 'container',
    skipChmod && 'skip chmod',
    homeMode !== undefined && !managed && `home mode ${octal(homeMode)}`,
  ].filter(Boolean)
  const forOwner = owner ? `, for ${[owner.uid ?? '', owner.gid ?? ''].join(':')}` : ''
  return `${parts.join(', ') || 'default'}${forOwner}${app ? ` (app ${app})` : ''}`
}
