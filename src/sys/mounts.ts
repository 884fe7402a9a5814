import type { Stats } from 'node:fs'
import { fromBytes } from '../text.js'
import { readSystemFile } from './machine.js'
import { child } from './platform.js'

/** The table holds bytes, with octal escapes for spaces and the like. */
function decode(field: string): string {
  const bytes = field.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)))
  return bytes.replace(/[^/]*[\x80-\xff][^/]*/g, (name) => fromBytes(Buffer.from(name, 'latin1')))
}

/** Each line's fields, of which the 5th is the mount point and the 6th its options. There are none without /proc. */
export const mountTable = (): string[][] =>
  readSystemFile('/proc/self/mountinfo', 'latin1')
    .split('\n')
    .flatMap((line) => (line ? [line.split(' ')] : []))

/** Returns a test for whether an entry below `root`, a real path, is a mount point. */
export function mountTest(
  root: string,
  rootStat: Stats,
  table = mountTable(),
): (relative: string, stat: Stats) => boolean {
  // A bind mount has the device number of its source, so the number is only the second choice.
  if (table.length === 0) return (_, stat) => stat.dev !== rootStat.dev && stat.isDirectory()
  const prefix = child(root, '')
  const points = new Set<string>()
  for (const fields of table) {
    const point = decode(fields[4] ?? '')
    if (point.startsWith(prefix) && point !== root) points.add(point.slice(prefix.length))
  }
  return (relative) => points.size > 0 && points.has(relative)
}

/** The fields of the mount on which a real path lies. */
function mountOf(real: string, table: string[][]): string[] {
  let nearest = { length: -1, fields: [] as string[] }
  for (const fields of table) {
    const point = child(decode(fields[4] ?? ''), '')
    if (child(real, '').startsWith(point) && point.length >= nearest.length) nearest = { length: point.length, fields }
  }
  return nearest.fields
}

/** Whether a real path lies on a read-only mount. */
export function isReadOnly(real: string): boolean {
  const fields = mountOf(real, mountTable())
  return `${fields[5]},${fields.at(-1)}`.split(',').includes('ro')
}

const UNIFORM = ['btrfs', 'ext4', 'f2fs', 'overlay', 'tmpfs', 'xfs', 'zfs']

/** Whether the mount is known to treat all its files alike. One through FUSE or a network may join several file systems. */
export const isUniform = (real: string, table: string[][]): boolean =>
  UNIFORM.includes(mountOf(real, table).at(-3) ?? '')
