// Who made an entry, and is it alive? The name of each lock and temporary entry holds the answer to the first.

import { hasCode } from '../errors.js'
import * as sys from './fs.js'
import { ifThere } from './io.js'
import { crypto, lazy, os, platform } from './platform.js'

/** A thread, in terms that another process on the same machine can check. */
interface Maker {
  /** Stands for the machine, its boot and the namespaces in which the other numbers mean something. */
  readonly scope: string
  readonly pid: number
  /** The thread's id and start time, which no later thread shares. Without /proc both are 0. */
  readonly tid: number
  readonly start: number
}

/**
 * `unknown` is for another container or host, a process that `hidepid` hides, and a pid that may have been reused.
 * `absent` means that there is no such process here, though "here" could not be told from a sandbox beside it.
 */
export type Liveness = 'alive' | 'dead' | 'absent' | 'unknown'

const TAG = /([\da-f]{12})_(\d{1,10})_(\d{1,10})_([\da-z]{1,12})_[\da-f]{16}/

/** The state and the start time are the 3rd and 22nd fields. The 2nd is a name, which may hold anything. */
function readThread(pid: number, tid: number): { running: boolean; start: number } {
  const text = sys.readText(`/proc/${pid}/task/${tid}/stat`, 'latin1')
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ')
  return { running: !/[ZX]/.test(fields[0] ?? ''), start: Number(fields[19]) }
}

const scopeOf = (...facts: unknown[]): string =>
  crypto().createHash('sha256').update(facts.join()).digest('hex').slice(0, 12)

function identify(): Maker {
  const { pid } = process
  let namespace: string | undefined
  try {
    namespace = sys.readlink('/proc/self/ns/pid')
    const [seenAs, , tid = 0] = sys.readlink('/proc/thread-self').split('/').map(Number)
    // A /proc that belongs to another pid namespace is about other numbers.
    if (seenAs === pid) {
      const boot = sys.readText('/proc/sys/kernel/random/boot_id', 'latin1')
      // A time namespace shifts the start times that it shows.
      const time = ifThere(() => sys.readlink('/proc/self/ns/time'))
      return { scope: scopeOf(boot, namespace, time), pid, tid, start: readThread(pid, tid).start }
    }
  } catch (error) {
    // There is no /proc, or we may not read it. A passing shortage must not decide that for good.
    if (hasCode(error, 'EMFILE', 'ENFILE', 'ENOMEM')) throw error
  }
  return { scope: scopeOf(platform, os().hostname(), namespace), pid, tid: 0, start: 0 }
}

const self = lazy(identify)
const ownTag = lazy(() => [self().scope, self().pid, self().tid, self().start.toString(36)].join('_'))

/** A name that nobody can guess, and that says which thread made it. */
export const signedName = (): string => `${ownTag()}_${crypto().randomUUID().replaceAll('-', '').slice(-16)}`

export const isOwnName = (name: string): boolean => name.includes(`${ownTag()}_`)

function makerOf(name: string): Maker | undefined {
  const [, scope, pid, tid, start = ''] = TAG.exec(name) ?? []
  return scope ? { scope, pid: Number(pid), tid: Number(tid), start: Number.parseInt(start, 36) } : undefined
}

/** Whether the text is one whole name from `signedName`. */
export const isSigned = (text: string): boolean => TAG.exec(text)?.[0] === text

/** Whether other processes have only heartbeats to tell this one from a dead one in a sandbox beside it. */
export const looksAbsent = (): boolean => platform === 'linux' && self().tid === 0

function hasNoProcess(pid: number): boolean {
  try {
    return !process.kill(pid, 0)
  } catch (error) {
    return hasCode(error, 'ESRCH')
  }
}

export function livenessOf(name: string): Liveness {
  const maker = makerOf(name)
  if (maker?.scope !== self().scope) return 'unknown'
  const { pid, tid, start } = maker
  if (tid === 0) return hasNoProcess(pid) ? (looksAbsent() ? 'absent' : 'dead') : 'unknown'
  if (isOwnName(name)) return 'alive'
  try {
    const thread = readThread(pid, tid)
    return thread.running && thread.start === start ? 'alive' : 'dead'
  } catch (error) {
    // Under hidepid another account's process is missing from /proc too, but it still answers a signal.
    const isGone = hasCode(error, 'ENOENT', 'ESRCH') && (sys.exists(`/proc/${pid}/stat`) || hasNoProcess(pid))
    return isGone ? 'dead' : 'unknown'
  }
}

/** The maker in words, such as "pid 42 in another container or on another host". */
export function describeMaker(name: string): string {
  const maker = makerOf(name)
  if (!maker) return 'an unknown holder'
  if (maker.scope !== self().scope) return `pid ${maker.pid} in another container or on another host`
  return maker.pid === self().pid ? `this process (pid ${maker.pid})` : `pid ${maker.pid}`
}
