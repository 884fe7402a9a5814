// What the machine says about itself.

import * as sys from './fs.js'
import { ifAble } from './io.js'
import { lazy, os } from './platform.js'

/** A file that describes the machine. Where it is missing or hidden, it says nothing. */
export const readSystemFile = (path: string, encoding: BufferEncoding = 'utf8'): string =>
  ifAble(() => sys.readText(path, encoding)) ?? ''

/** What the machine shows of being a container. */
export interface ContainerSigns {
  markerFile: boolean
  kubernetes: boolean
  cgroup: string
  mountinfo: string
}

export const containerSigns = (): ContainerSigns => ({
  markerFile: sys.exists('/.dockerenv') || sys.exists('/run/.containerenv'),
  kubernetes: Boolean(process.env.KUBERNETES_SERVICE_HOST),
  cgroup: readSystemFile('/proc/1/cgroup'),
  mountinfo: readSystemFile('/proc/self/mountinfo'),
})

function findUnmapped(): { uid?: number } {
  const map = readSystemFile('/proc/self/uid_map')
  const uid = Number.parseInt(readSystemFile('/proc/sys/kernel/overflowuid') || '65534', 10)
  const ranges = [...map.matchAll(/(\d+) +\d+ +(\d+)/g)]
  // Where that number is mapped too, it may be an account's.
  const isMapped = ranges.some(([, first, count]) => uid >= Number(first) && uid - Number(first) < Number(count))
  return ranges.length === 0 || isMapped ? {} : { uid }
}

const unmapped = lazy(findUnmapped)

/** Whether an owner is the one as which this user namespace shows every account that it does not know. */
export const isUnmapped = (uid: number): boolean => uid === unmapped().uid

/** The home directory of this process. An account with no HOME and no passwd entry has none. */
export const processHome = (): string | undefined => ifAble(() => os().homedir()) || undefined

export const accountHomes = (): string[] =>
  readSystemFile('/etc/passwd')
    .split('\n')
    .flatMap((line) => line.split(':')[5] || [])

export const realIfThere = (path: string): string => ifAble(() => sys.realpath(path)) ?? path

/** A path as it is given and as it resolves. */
export const withRealPath = (path: string | undefined): string[] => (path ? [path, realIfThere(path)] : [])
