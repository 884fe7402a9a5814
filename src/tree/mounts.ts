import type { Stats } from 'node:fs'
import { child } from '../core/locate.js'
import { readSystemFile } from '../policy/container.js'

/** Returns a test for whether an entry below `root`, a real path, is a mount point. */
export function mountTest(root: string, rootStat: Stats): (relative: string, stat: Stats) => boolean {
  const table = readSystemFile('/proc/self/mountinfo')
  // A bind mount has the device number of its source, so the number is only the second choice.
  if (!table) return (_, stat) => stat.dev !== rootStat.dev && stat.isDirectory()
  const prefix = child(root, '')
  const points = new Set<string>()
  for (const line of table.split('\n')) {
    const point = line
      .split(' ')[4]
      ?.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)))
    if (point?.startsWith(prefix) && point !== root) points.add(point.slice(prefix.length))
  }
  return (relative) => points.size > 0 && points.has(relative)
}
