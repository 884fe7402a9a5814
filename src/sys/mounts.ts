import type { Stats } from 'node:fs'
import { fromBytes } from '../text.js'
import { readSystemFile } from './machine.js'
import { child } from './platform.js'

/** The table holds bytes, with octal escapes for spaces and the like. */
function decode(field: string): string {
  const bytes = field.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)))
  return bytes.replace(/[^/]*[\x80-\xff][^/]*/g, (name) => fromBytes(Buffer.from(name, 'latin1')))
}

/** Returns a test for whether an entry below `root`, a real path, is a mount point. */
export function mountTest(root: string, rootStat: Stats): (relative: string, stat: Stats) => boolean {
  const table = readSystemFile('/proc/self/mountinfo', 'latin1')
  // A bind mount has the device number of its source, so the number is only the second choice.
  if (!table) return (_, stat) => stat.dev !== rootStat.dev && stat.isDirectory()
  const prefix = child(root, '')
  const points = new Set<string>()
  for (const line of table.split('\n')) {
    const point = decode(line.split(' ')[4] ?? '')
    if (point.startsWith(prefix) && point !== root) points.add(point.slice(prefix.length))
  }
  return (relative) => points.size > 0 && points.has(relative)
}
