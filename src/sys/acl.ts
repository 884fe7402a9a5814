// Node can't see a POSIX ACL. GNU cp can copy one, together with the mode, and clears any that the target inherited.

import type { SpawnOptions } from 'node:child_process'
import { hasCode } from '../errors.js'
import * as sys from './fs.js'
import { pinnedPath } from './pin.js'
import { programs } from './platform.js'
import { step, type Task } from './task.js'

/** By absolute path, since the caller's PATH is not ours to trust. The last is where NixOS keeps it. */
const PLACES = ['/usr/bin/cp', '/bin/cp', '/run/current-system/sw/bin/cp']

const COPY = ['--attributes-only', '--preserve=mode']

/** This process may not start programs at all. Any other failure to start one is a fault. */
const FORBIDDEN = ['EACCES', 'EPERM', 'ENOENT', 'ENOSYS']

/** Whether the program succeeded. It gets `descriptors` as its 3, 4 and so on. */
function run(program: string, args: string[], descriptors: number[] = []): Task<boolean> {
  const options: SpawnOptions = { env: {}, cwd: '/', stdio: ['ignore', 'ignore', 'ignore', ...descriptors] }
  return step(
    () => {
      const { status, error } = programs().spawnSync(program, args, options)
      if (error) throw error
      return status === 0
    },
    (done) => {
      const running = programs().spawn(program, args, options)
      running.once('error', done).once('exit', (status) => done(null, status === 0))
    },
  )
}

let unusable = false

/** Gives the file `to` the ACL and the whole mode of `from`. It returns false if a tool that should work has failed. */
export function* copyAcl(from: number, to: number): Task<boolean> {
  const cp = unusable ? undefined : PLACES.find(sys.exists)
  if (!cp) return true
  try {
    if (yield* run(cp, [...COPY, pinnedPath(3), pinnedPath(4)], [from, to])) return true
    // BusyBox's cp lacks these options.
    unusable = !(yield* run(cp, [...COPY, '--version']))
  } catch (error) {
    if (!hasCode(error, ...FORBIDDEN)) throw error
    unusable = true
  }
  return unusable
}
