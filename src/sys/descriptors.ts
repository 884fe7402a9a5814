// Who has a file open, as far as this system shows.

import * as sys from './fs.js'
import { identityOf, succeeds } from './io.js'
import { readSystemFile } from './machine.js'
import { platform } from './platform.js'

function descriptorsIn(dir: string, look: (name: string) => string): Map<string, number[]> | undefined {
  const found = new Map<string, number[]>()
  const listed = succeeds(() => {
    for (const name of sys.readdir(dir)) {
      // A descriptor may be closed meanwhile, as the listing's own is.
      succeeds(() => {
        const identity = look(name)
        found.set(identity, [...(found.get(identity) ?? []), Number(name)])
      })
    }
  })
  return listed ? found : undefined
}

/** This process's descriptors by the identity of their files, where they can be listed. */
export const ownDescriptors = (): ReadonlyMap<string, readonly number[]> | undefined =>
  descriptorsIn(platform === 'linux' ? '/proc/self/fd' : '/dev/fd', (name) => {
    const { dev, ino } = sys.exactFstat(Number(name))
    return `${dev}:${ino}`
  })

/** Returns a test for whether any process that we may look at has a file open, or any at all has a lock on it. */
export function openTest(): (path: string) => boolean {
  const open = new Set(ownDescriptors()?.keys())
  const pids = sys.exists('/proc/self') ? sys.readdir('/proc').filter((name) => /^\d+$/.test(name)) : []
  for (const pid of pids) {
    const identify = (name: string) => identityOf(`/proc/${pid}/fd/${name}`, sys.stat(`/proc/${pid}/fd/${name}`))
    for (const identity of descriptorsIn(`/proc/${pid}/fd`, identify)?.keys() ?? []) open.add(identity)
  }
  const locks = readSystemFile('/proc/locks')
  return (path) => {
    const stat = sys.lstat(path)
    if (!stat?.isFile()) return false
    const [major, minor] = [(stat.dev >> 8) & 0xfff, (stat.dev & 0xff) | ((stat.dev >> 12) & 0xfff00)]
    const device = [major, minor].map((number) => number.toString(16).padStart(2, '0')).join(':')
    return open.has(identityOf(path, stat)) || locks.includes(` ${device}:${stat.ino} `)
  }
}
