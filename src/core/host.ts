import type { Policy } from '../policy/policy.js'
import { comparable, type Host } from '../policy/protected.js'
import { accountHomes, processHome, withRealPath } from '../sys/machine.js'
import { os, platform } from '../sys/platform.js'

/** What `~` stands for. */
export const userHomeOf = (policy: Policy): string | undefined => policy.userHome ?? processHome()

const spelled = (paths: string[]): Set<string> => new Set(paths.map((path) => comparable(path, platform)))

/** This machine's homes and temp directory. Only a call that is about to change a directory pays for looking them up. */
export class LocalHost implements Host {
  readonly platform = platform
  readonly #policy: Policy
  #homes: Set<string> | undefined
  #temps: Set<string> | undefined

  constructor(policy: Policy) {
    this.#policy = policy
  }

  get homes(): ReadonlySet<string> {
    this.#homes ??= spelled([...withRealPath(this.#policy.userHome), ...withRealPath(processHome()), ...accountHomes()])
    return this.#homes
  }

  get temps(): ReadonlySet<string> {
    this.#temps ??= spelled(withRealPath(os().tmpdir()))
    return this.#temps
  }
}
