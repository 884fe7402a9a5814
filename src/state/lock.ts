// Locks that exclude other threads and processes. `lock-dir.ts` has what is on disk, and `waiter.ts` the waiting.

import {
  OPTIONS,
  type Options,
  type PathLike,
  type Place,
  type Request,
  refuseWorldWritable,
  request,
  resolve,
  resolveWithParents,
} from '../core/index.js'
import { hasCode, PrivateFsError } from '../errors.js'
import { LIMIT, readOptions, type Schema, SIGNAL } from '../options.js'
import * as sys from '../sys/fs.js'
import { identityOf, succeeds } from '../sys/io.js'
import { clock, promised, sleep, waitFor } from '../sys/loop.js'
import { describeMaker, isOwnName, signedName } from '../sys/maker.js'
import { child, paths } from '../sys/platform.js'
import { Slots } from '../sys/slots.js'
import { runAsync, runSync, type Task } from '../sys/task.js'
import { lookAfter } from '../sys/upkeep.js'
import { quote } from '../text.js'
import { breakLock, type Holder, holderOf, passThroughLock, takeLock } from './lock-dir.js'
import { lockName } from './names.js'
import { sweepDir } from './sweep.js'
import { heartbeatMs, lost, Queueing, Watch } from './waiter.js'

/** What `lockPrivateFile` takes. */
export interface LockOptions extends Options {
  /** How long to wait for a live holder before `ERR_LOCKED`. 0 makes a single-instance guard. Default: 30 seconds. */
  timeoutMs?: number
  /** Stops the waiting. */
  signal?: AbortSignal
}

export const LOCK_OPTIONS: Schema<LockOptions> = { ...OPTIONS, timeoutMs: LIMIT, signal: SIGNAL }

const TIMEOUT_MS = 30_000

/** A lock that this thread holds. It is released when the process exits, if it has not been by then. */
export interface Lock extends AsyncDisposable {
  /** Aborts with `ERR_LOCK_LOST` if a process that could not check on this one took it for dead. */
  readonly signal: AbortSignal
  release(): Promise<void>
}

function locked({ path }: Request, lock: string, holder: Holder | undefined): PrivateFsError {
  if (holder && holder.name === undefined) {
    const found = `${quote(path)} is locked by a process of uid ${holder.stat.uid}, whose lock is closed to this account.`
    return new PrivateFsError('ERR_LOCKED', `${found} If it has ended, have root run rm -r ${quote(lock)}.`, path)
  }
  const who = holder?.name === undefined ? 'another call' : describeMaker(holder.name)
  const nested = isOwnName(holder?.name ?? '')
    ? ' Code that holds a lock cannot take it again, or update its file.'
    : ''
  const fix = `Wait until it is done, or raise timeoutMs.${nested}`
  return new PrivateFsError('ERR_LOCKED', `${quote(path)} is locked by ${who}. ${fix}`, path)
}

function lockLost({ path }: Request): PrivateFsError {
  const found = `The lock on ${quote(path)} was removed, or taken over while this process gave no sign of life.`
  return new PrivateFsError('ERR_LOCK_LOST', `${found} Take it again, and start from what the file holds now.`, path)
}

/** The calls of this thread that want each lock. Only the first of them goes to the disk. */
const lines = new Map<string, Line>()

interface Line {
  readonly slots: Slots
  size: number
  /** How the first call sees the holder, while it waits. */
  watch?: Watch
}

/** One hold on a lock, from the wait to the release. It keeps no descriptor open. */
export class Hold implements Disposable {
  /** The directories in which a missing parent was made. */
  readonly grown: string[] = []
  onLost: ((error: PrivateFsError) => void) | undefined
  readonly #req: Request<LockOptions>
  readonly #name = signedName()
  readonly #deadline: number
  /** The real path of the lock. */
  #lock = ''
  #leaveLine: (() => void) | undefined
  /** Present while the lock is ours on disk. */
  #forget: (() => void) | undefined
  #released = false

  constructor(req: Request<LockOptions>) {
    this.#req = req
    this.#deadline = clock() + (req.options.timeoutMs ?? TIMEOUT_MS)
  }

  *take(): Task<void> {
    const { signal } = this.#req.options
    signal?.throwIfAborted()
    const line = yield* this.#joinLine()
    const watch = new Watch()
    line.watch = watch
    using queueing = new Queueing()
    while (!(yield* this.#attempt(watch, queueing))) {
      // The waiter whose turn it is looks most often.
      yield* sleep(Math.max(watch.pollMs, queueing.isNext ? 1 : 2 + 4 * Math.random()), signal)
    }
    line.watch = undefined
    this.#forget = lookAfter({ touch: () => this.#beat(), remove: () => this.#remove() }, heartbeatMs())
  }

  #find(file: Place): Place {
    refuseWorldWritable(this.#req, file.dir.real, file.dir.stat, 'block its lock')
    const lock = { ...file.dir.place(lockName(file.name)), linked: file.linked }
    this.#lock = lock.real
    return lock
  }

  *#joinLine(): Task<Line> {
    const key = this.#withLock(({ dir, name }) => `${identityOf(dir.at, dir.stat)}/${name}`)
    const line: Line = lines.get(key) ?? { slots: new Slots(1), size: 0 }
    lines.set(key, line)
    let granted = () => {}
    const slot = line.slots.request(() => granted())
    this.#leaveLine = () => {
      this.#leaveLine = undefined
      slot.release()
      if (--line.size === 0) lines.delete(key)
    }
    if (++line.size === 1) return line
    const turn = new Promise<void>((resolve) => {
      granted = resolve
    })
    const { timeoutMs = TIMEOUT_MS, signal } = this.#req.options
    // The time starts afresh while the first call is still finding out whether the holder lives.
    for (let ms = timeoutMs; ; ms = Math.max(timeoutMs, 100)) {
      const isWatching = () => line.watch?.hasShownLife === false
      const wasWatching = isWatching()
      if (yield* waitFor(turn, ms, signal)) return line
      if (!wasWatching && !isWatching()) break
    }
    throw this.#withLock((lock) => locked(this.#req, lock.real, holderOf(this.#req, lock)))
  }

  #withLock<T>(work: (lock: Place) => T): T {
    using file = resolveWithParents(this.#req, this.grown)
    return work(this.#find(file))
  }

  *#attempt(watch: Watch, queueing: Queueing): Task<boolean> {
    const req = this.#req
    using file = resolveWithParents(req, this.grown)
    let lock = this.#find(file)
    const holder = holderOf(req, lock)
    const isLate = clock() >= this.#deadline
    if (watch.isDead(lock, holder)) {
      yield* breakLock(req, lock, holder?.name as string)
      // It may have died in the middle of a write.
      yield* sweepDir(req, file.dir)
      lock = this.#find(file)
    } else if (holder) {
      if (isLate && watch.hasShownLife) throw locked(req, lock.real, holder)
      queueing.stand(lock)
      return false
    }
    req.options.signal?.throwIfAborted()
    return (isLate || !queueing.yields(lock)) && takeLock(req, lock, this.#name)
  }

  get #at(): string {
    return child(this.#lock, this.#name)
  }

  #beat(): void {
    try {
      if (this.#released) this.#remove()
      else sys.touch(this.#at)
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENOTDIR')) this.#lose()
    }
  }

  #lose(): PrivateFsError {
    const error = lockLost(this.#req)
    this.#forget?.()
    this.#forget = undefined
    lost.add(this.#name)
    this.#leaveLine?.()
    this.onLost?.(error)
    return error
  }

  /** For a write that must land only while the lock is still ours. */
  readonly relay = (file: Place): string => passThroughLock(file, paths.basename(this.#lock), this.#name)

  /** The error to give in place of one that such a write met. */
  explain(error: unknown): unknown {
    return hasCode(error, 'ENOENT') && !sys.exists(this.#at) ? this.#lose() : error
  }

  /** Both names are ours alone or empty, so a path that was redirected could lose nothing. */
  #remove(): void {
    try {
      sys.rmdir(this.#at)
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENOTDIR')) this.#lose()
      else {
        using lock = resolve({ ...this.#req, path: this.#lock, follow: 'never' }, 'read')
        runSync(breakLock(this.#req, lock, this.#name), this.#req.path)
      }
    }
    this.#forget?.()
    this.#forget = undefined
    succeeds(() => sys.rmdir(this.#lock))
  }

  /** If the disk fails us here, each heartbeat tries again, since nobody would ever break a live holder's lock. */
  [Symbol.dispose](): void {
    if (this.#released) return
    this.#released = true
    if (this.#forget) succeeds(() => this.#remove())
    this.#leaveLine?.()
  }
}

export async function lockAsync(req: Request<LockOptions>): Promise<Lock> {
  const hold = new Hold(req)
  const release = () => promised(() => hold[Symbol.dispose]())
  await runAsync(hold.take(), req.path).catch((error) => release().then(() => Promise.reject(error)))
  const loss = new AbortController()
  hold.onLost = (error) => loss.abort(error)
  return { signal: loss.signal, release, [Symbol.asyncDispose]: release }
}

/**
 * Takes the lock on a file, which need not exist. It excludes other locks and updates of that file in any thread or
 * process, and not plain reads or writes. A holder that has died is replaced.
 */
export function lockPrivateFile(path: PathLike, options?: LockOptions): Promise<Lock> {
  return promised(() => lockAsync(request(path, 'file', readOptions(options, LOCK_OPTIONS))))
}
