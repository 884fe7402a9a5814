import { resolvePolicy } from '../../src/policy/policy.ts'

/** A rule for uid 1000. The options that are not the rule's own go to the policy. */
export const rule = (
  kind,
  { secret = false, caller = 1000, ceiling = undefined, replaces = false, ...options } = {},
) => ({
  ...{ kind, secret, caller, ceiling, replaces },
  policy: resolvePolicy({ env: {}, ...options }),
})

export const entry = (mode, uid = 1000, gid = uid) => ({ mode: 0o100000 | mode, uid, gid })
