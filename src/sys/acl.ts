// Node can't see a POSIX ACL. GNU ls shows whether a file has one, and GNU cp copies one.

import type { SpawnOptions } from 'node:child_process'
import { hasCode } from '../errors.js'
import * as sys from './fs.js'
import { abortable } from './loop.js'
import { pinnedPath } from './pin.js'
import { programs } from './platform.js'
import { awaiting, canWait, type Task } from './task.js'

/** Tools are run by absolute path, since the caller's PATH is not ours to trust. The last is where NixOS keeps them. */
const PLACES = ['/usr/bin', '/bin', '/run/current-system/sw/bin']

const find = (tool: string): string | undefined => PLACES.map((dir) => `${dir}/${tool}`).find(sys.exists)

/** This process may not start programs at all. Any other failure to start one is a fault. */
const FORBIDDEN = ['EACCES', 'EPERM', 'ENOSYS']

/**
 * Runs a tool on the files that `descriptors` hold, and returns its output, or nothing if it fails. A tool that
 * is missing or forbidden gives an empty output.
 */
function* run(tool: string, flags: string[], descriptors: number[], signal?: AbortSignal): Task<string | undefined> {
  const program = find(tool)
  if (!program) return ''
  const args = [...flags, ...descriptors.map((_, i) => pinnedPath(3 + i))]
  const options: SpawnOptions = { env: {}, cwd: '/', stdio: ['ignore', 'pipe', 'ignore', ...descriptors] }
  try {
    if (canWait()) return yield* awaiting(() => abortable(output(program, args, options), signal))
    const { status, stdout, error } = programs().spawnSync(program, args, options)
    if (error) throw error
    return status === 0 ? String(stdout) : undefined
  } catch (error) {
    if (hasCode(error, ...FORBIDDEN)) return ''
    throw error
  }
}

const output = (program: string, args: string[], options: SpawnOptions): Promise<string | undefined> =>
  new Promise((resolve, reject) => {
    let text = ''
    const running = programs().spawn(program, args, options)
    running.once('error', reject).once('close', (status) => resolve(status === 0 ? text : undefined))
    running.stdout?.on('data', (chunk) => {
      text += chunk
    })
  })

/** Whether each entry has an ACL or a default ACL, as far as this system can tell. Nothing, if looking failed. */
export function* haveAcls(descriptors: number[]): Task<boolean[] | undefined> {
  const lines = (yield* run('ls', ['-dLn'], descriptors))?.split('\n')
  return lines && descriptors.map((_, i) => lines[i]?.[10] === '+')
}

/**
 * Gives the owner-only file `to` the ACL of `from`, or none, still masked. cp brings the whole mode along, and some
 * versions set that first, so the ACL goes by way of `spare`, a file without a name. Returns whether it worked.
 */
export function* copyAcl(from: number, spare: number, to: number, signal?: AbortSignal): Task<boolean> {
  const cp = (source: number, target: number) =>
    run('cp', ['--attributes-only', '--preserve=mode'], [source, target], signal)
  if ((yield* cp(from, spare)) === undefined) return false
  sys.fchmod(spare, 0o600)
  if ((yield* cp(spare, to)) === undefined) return false
  let have = yield* haveAcls([from, to])
  if (have && !have[0] && have[1]) {
    // Newer versions of cp leave an ACL that the target has inherited.
    yield* run('setfacl', ['--remove-all'], [to], signal)
    have = yield* haveAcls([from, to])
  }
  return have !== undefined && have[0] === have[1]
}

/** Names an account in a file's ACL, with `bits` such as 6 for read and write. The mask stays. Returns whether it worked. */
export function* grant(fd: number, uid: number, bits: number, signal?: AbortSignal): Task<boolean> {
  return (
    Boolean(find('setfacl')) &&
    (yield* run('setfacl', ['--no-mask', `--modify=u:${uid}:${bits}`], [fd], signal)) !== undefined
  )
}
