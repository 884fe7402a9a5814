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

/** Looks up this machine's homes and temp directory. Only a call that is about to change something pays for it. */
export function describeHost(policy: Policy): Host {
  const { platform } = process
  const spelled = (list: string[]) => new Set(list.map((path) => comparable(path, platform)))
  const accounts = readSystemFile('/etc/passwd').split('\n')
  return {
    platform,
    homes: spelled([
      ...withRealPath(policy.userHome),
      ...withRealPath(userHomeOf({ ...policy, userHome: undefined })),
      ...accounts.flatMap((line) => line.split(':')[5] || []),
    ]),
    temps: spelled(withRealPath(os().tmpdir())),
  }
}
