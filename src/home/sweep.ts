// Where startup looks for what killed processes left.

import type { Request } from '../core/index.js'
import { SecretList } from '../state/secret-list.js'
import { sweep } from '../state/sweep.js'
import * as sys from '../sys/fs.js'
import { ifAble, peek } from '../sys/io.js'
import { paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { parentOf } from '../tree/patterns.js'
import { pathInside } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'

/** Where files were written with `secret: true`. A damaged list is left for an export to report. */
function listedDirectories({ path, policy }: Request): string[] {
  const listed = [...(ifAble(() => new SecretList(path, policy).changedNames()) ?? [])]
  const dirs = [...new Set(listed.map(parentOf))].map((relative) => paths.resolve(path, relative))
  return dirs.filter((dir) => pathInside(path, dir))
}

/** Sweeps the home's top level, and wherever else a killed write could have left a copy of a secret. */
export function* sweepHome(home: Request, names: Names): Task<void> {
  const dirs = new Set([home.path, ...listedDirectories(home)])
  for (const relative of [...names.secrets, ...names.matches()]) {
    const path = pathOf(home.path, { relative })
    const stat = peek(path)
    if (stat?.isDirectory()) dirs.add(path)
    else if (stat && sys.lstat(path)?.isSymbolicLink()) dirs.add(paths.dirname(sys.realpath(path)))
    else dirs.add(paths.dirname(path))
  }
  for (const dir of dirs) yield* sweep(home, dir)
}
