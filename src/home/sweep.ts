// Where startup looks for what killed processes left.

import type { Request } from '../core/index.js'
import { SecretList } from '../state/secret-list.js'
import { sweep } from '../state/sweep.js'
import * as sys from '../sys/fs.js'
import { ifAble, peek } from '../sys/io.js'
import { paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { pathInside } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'

/** The names that were written with `secret: true`. A damaged list is left for an export to report. */
function listedSecrets({ path, policy }: Request): string[] {
  const listed = [...(ifAble(() => new SecretList(path, policy).knownNames()) ?? [])]
  return listed.flatMap((name) => pathInside(path, paths.resolve(path, name)) || [])
}

/** Sweeps the home's top level, and wherever else a killed write could have left a copy of a secret. */
export function* sweepHome(home: Request, names: Names): Task<void> {
  const dirs = new Set([home.path])
  for (const relative of [...names.secrets, ...names.matches(), ...listedSecrets(home)]) {
    const path = pathOf(home.path, { relative })
    const stat = peek(path)
    if (stat?.isDirectory()) dirs.add(path)
    else if (stat && sys.lstat(path)?.isSymbolicLink()) dirs.add(paths.dirname(sys.realpath(path)))
    else dirs.add(paths.dirname(path))
  }
  for (const dir of dirs) yield* sweep(home, dir)
}
