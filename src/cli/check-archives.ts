import { findArchives } from '../archive/find.js'
import { printable } from '../text.js'
import { count, print, printJson, style } from './terminal.js'

/** Returns whether the directory is free of archives. */
export async function checkArchives(dir: string, json: boolean | undefined): Promise<boolean> {
  const names = await findArchives(dir)
  const advice = 'An export can hold private data: move it out before you commit or build an image.'
  if (json) printJson(names)
  else if (names.length === 0) print([`${style('green', 'OK')}: no archives in ${printable(dir)}`])
  else print([...names.map(printable), '', `${style('red', `${count(names.length, 'archive')} found.`)} ${advice}`])
  return names.length === 0
}
