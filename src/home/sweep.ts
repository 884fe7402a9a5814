// Where startup looks for what killed processes left.

import type { Request } from '../core/index.js'
import type { SecretList } from '../state/secret-list.js'
import { sweep } from '../state/sweep.js'
import * as sys from '../sys/fs.js'
import { ifAble, peek } from '../sys/io.js'
import { paths } from '../sys/platform.js'
import type { Task } from '../sys/task.js'
import { innerName } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'

/** The names that were written with `secret: true`. A damaged list is left for an export to report. */
function listedSecrets(dir: string, list: SecretList): string[] {
  const listed = [...(ifAble(() => list.knownNames()) ?? [])]
  return listed.flatMap((name) => ifAble(() => innerName(dir, name)) ?? [])
}

/** The directory in which a write to a secret, or into one, is staged. */
function stagingDirectory(path: string): string {
  const entry = ifAble(() => sys.lstat(path))
  const target = entry?.isSymbolicLink() ? peek(path) : undefined
  if ((target ?? entry)?.isDirectory()) return path
  return paths.dirname(target ? sys.realpath(path) : path)
}

/** Sweeps the home's top level, and wherever else a killed write could have left a copy of a secret. */
export function* sweepHome(home: Request, names: Names, list: SecretList): Task<void> {
  const secrets = [...names.secrets, ...names.matches(), ...listedSecrets(home.path, list)]
  const dirs = secrets.map((relative) => stagingDirectory(pathOf(home.path, { relative })))
  for (const dir of new Set([home.path, ...dirs])) yield* sweep(home, dir)
}
