import { test } from 'vitest'
import { has, NEED_ROOT } from './rigs.ts'

/** PRIVATE_FS_RIGS=all makes every missing rig a failure; `unprivileged` excuses those that take root. */
const isRequired = (missing) =>
  process.env.PRIVATE_FS_RIGS === 'all' ||
  (process.env.PRIVATE_FS_RIGS === 'unprivileged' && !missing.some((rig) => NEED_ROOT.includes(rig)))

/** A `test` that skips, and says why, where one of these rigs or programs is missing. */
export function needs(...rigs) {
  const missing = [...new Set(['posix', ...rigs])].filter((rig) => !has(rig))
  if (missing.length === 0) return (name, fn) => test(name, fn)
  return (name, _fn) =>
    test(name, (context) => {
      if (isRequired(missing)) throw new Error(`Required rig is missing: ${missing.join(', ')}`)
      context.skip(`needs ${missing.join(', ')}`)
    })
}
