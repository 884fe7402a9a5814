import { fs, os } from '../node.js'
import { readSystemFile } from './container.js'
import type { Policy } from './policy.js'
import { comparable, type Host } from './protected.js'

/** What `~` stands for. An account with no HOME and no passwd entry has none. */
export function userHomeOf(policy: Policy): string | undefined {
  try {
    return policy.userHome ?? (os().homedir() || undefined)
  } catch {
    return undefined
  }
}

function withRealPath(path: string | undefined): string[] {
  if (!path) return []
  try {
    return [path, fs.realpathSync.native(path)]
  } catch {
    return [path]
  }
}

const spelled = (paths: string[]): Set<string> => new Set(paths.map((path) => comparable(path, process.platform)))

/** This machine's homes and temp directory. Only a call that is about to change a directory pays for looking them up. */
export class LocalHost implements Host {
  readonly platform = process.platform
  readonly #policy: Policy
  #homes: Set<string> | undefined
  #temps: Set<string> | undefined

  constructor(policy: Policy) {
    this.#policy = policy
  }

  get homes(): ReadonlySet<string> {
    this.#homes ??= spelled([
      ...withRealPath(this.#policy.userHome),
      ...withRealPath(userHomeOf({ ...this.#policy, userHome: undefined })),
      ...readSystemFile('/etc/passwd')
        .split('\n')
        .flatMap((line) => line.split(':')[5] || []),
    ])
    return this.#homes
  }

  get temps(): ReadonlySet<string> {
    this.#temps ??= spelled(withRealPath(os().tmpdir()))
    return this.#temps
  }
}
