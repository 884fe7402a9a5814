import type { Stats } from 'node:fs'
import type { FileHandle } from 'node:fs/promises'
import { hasCode, invalidArgument, systemError } from '../errors.js'
import { readOptions } from '../options.js'
import { decideMode } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { discard, release, SAFE_FLAGS } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { awaiting, runAsync, runSync, type Task } from '../sys/task.js'
import { checkCreation, checkEntry } from './check.js'
import type { Place } from './dir.js'
import { resolveWithParents } from './directory.js'
import { stagedName } from './names.js'
import { Turn } from './order.js'
import { type Outcome, reconcileOpened, verifyMode } from './reconcile.js'
import { OPTIONS, type Options, type PathLike, type Request, request } from './request.js'
import { ATTEMPTS, resolve } from './resolve.js'

export const CREATE_NEW = sys.O_WRONLY | sys.O_CREAT | sys.O_EXCL

function parseFlags(flags: string): number {
  if (typeof flags !== 'string' || !/^(rs?|sr|wx?|xw|a[xs]?|[xs]a)\+?$/.test(flags)) {
    throw invalidArgument('flags', flags, "one of Node's flag strings, such as 'r', 'a' or 'wx'")
  }
  const when = (letter: string, bits: number) => (flags.includes(letter) ? bits : 0)
  const access = flags.includes('+') ? sys.O_RDWR : flags.includes('r') ? sys.O_RDONLY : sys.O_WRONLY
  return (
    access |
    when('w', sys.O_CREAT | sys.O_TRUNC) |
    when('a', sys.O_CREAT | sys.O_APPEND) |
    when('x', sys.O_EXCL) |
    when('s', sys.O_SYNC)
  )
}

/** How a file is opened and closed: as a bare descriptor, or as a FileHandle. */
export interface Opener<F> {
  open(path: string, flags: number, mode: number): Task<F>
  fd(file: F): number
  close(file: F): void
}

export const DESCRIPTOR: Opener<number> = {
  // biome-ignore lint/correctness/useYield: a bare descriptor is opened inline in both forms
  *open(path, flags, mode) {
    return sys.open(path, flags, mode)
  },
  fd: (fd) => fd,
  close: release,
}

const FILE_HANDLE: Opener<FileHandle> = {
  open: (path, flags, mode) => awaiting(() => sys.openHandle(path, flags, mode)),
  fd: (handle) => handle.fd,
  close: (handle) => void handle.close().catch(() => {}),
}

export interface Opened<F> {
  readonly file: F
  /** Where it was found. Its directory may have been released since. */
  readonly place: Place
  /** As it is once it has been narrowed. */
  readonly stat: Stats
  /** Absent for a file that is only read. */
  readonly outcome?: Outcome
}

/** Open, check the descriptor, narrow, and only then truncate: a refusal loses nothing. */
export function* openAt<F>(req: Request, place: Place, flags: number, opener: Opener<F>, turn?: Turn): Task<Opened<F>> {
  const use = flags & (sys.O_WRONLY | sys.O_RDWR) ? 'write' : 'read'
  const creates = !place.stat
  if (place.stat && flags & sys.O_EXCL) throw systemError('EEXIST', req.path)
  // Looking first keeps us from opening a device, and explains a file that would only say EACCES.
  if (place.stat) checkEntry(req, place, place.stat, use)
  else if (flags & sys.O_CREAT) checkCreation(req, place)
  else throw systemError('ENOENT', req.path)

  const exact = (flags & ~(sys.O_CREAT | sys.O_TRUNC)) | SAFE_FLAGS | (creates ? sys.O_CREAT | sys.O_EXCL : 0)
  const file = yield* opener.open(place.at, exact, decideMode(req))
  try {
    const fd = opener.fd(file)
    if (use === 'read') {
      const stat = sys.fstat(fd)
      checkEntry(req, place, stat, use)
      return { file, place, stat }
    }
    const reconciled = reconcileOpened(req, place, fd, creates ? 'created' : use)
    const outcome = verifyMode(req, reconciled)
    if (flags & sys.O_TRUNC) {
      // A Sync write has landed while the file was being opened, and must not be emptied.
      if (turn?.superseded) throw systemError('EAGAIN', req.path)
      if (!creates) sys.truncate(fd)
      turn?.landed(place, outcome)
    }
    return { file, place, stat: reconciled.stat, outcome }
  } catch (error) {
    opener.close(file)
    if (creates && !turn?.superseded) discard(place.at)
    throw error
  }
}

/** In call order, this open came first and its file was then replaced. So it gets a file that has no name. */
function* openReplaced<F>(req: Request, { dir }: Place, flags: number, opener: Opener<F>): Task<Opened<F>> {
  const place = dir.vacancy(stagedName())
  const opened = yield* openAt(req, place, flags, opener)
  discard(place.at)
  return opened
}

/** The kernel gives a file server 45 seconds to hand back its lease on a file. */
const LEASE_POLLS = 1000
const LEASE_POLL_MS = 50

/** Opens the file at a path, when its turn has come. */
export function* open<F>(
  req: Request,
  flags: number,
  opener: Opener<F>,
  turn: Turn,
  grown?: string[],
): Task<Opened<F>> {
  const find = () =>
    flags & sys.O_CREAT ? resolveWithParents(req, grown) : resolve(req, flags & sys.O_RDWR ? 'change' : 'read')
  for (let races = 0, polls = 0; ; ) {
    {
      using place = yield* turn.enter(find)
      try {
        if (turn.superseded && flags & sys.O_TRUNC) return yield* openReplaced(req, place, flags, opener)
        return yield* openAt(req, place, flags, opener, turn)
      } catch (error) {
        // The name came, went or became something else between the look and the open.
        const raced = place.stat ? hasCode(error, 'ENOENT', 'ELOOP', 'ENXIO') : hasCode(error, 'EEXIST')
        if (raced && ++races < ATTEMPTS) continue
        if (!hasCode(error, 'EAGAIN') || ++polls === LEASE_POLLS) throw error
      }
    }
    yield* turn.pause(LEASE_POLL_MS)
  }
}

/** Whether one of Node's flag strings lets the file be changed. */
export const useOf = (flags: string): 'read' | 'write' =>
  parseFlags(flags) & (sys.O_WRONLY | sys.O_RDWR) ? 'write' : 'read'

function openWith<F>(req: Request, flags: string, opener: Opener<F>): Task<Opened<F>> {
  const role = useOf(flags) === 'read' ? 'read' : 'change'
  return Turn.take({ role, createOnly: flags.includes('x') }, (turn) => open(req, parseFlags(flags), opener, turn))
}

export const openSync = (req: Request, flags: string): number =>
  runSync(openWith(req, flags, DESCRIPTOR), req.path).file

export const openAsync = async (req: Request, flags: string): Promise<FileHandle> =>
  (await runAsync(openWith(req, flags, FILE_HANDLE), req.path)).file

/** The synchronous form of `openPrivateFile`. It returns a descriptor, which is the form that loggers need. */
export function openPrivateFileSync(path: PathLike, flags: string, options?: Options): number {
  return openSync(request(path, 'file', readOptions(options, OPTIONS)), flags)
}

/**
 * Opens a file with one of Node's flag strings. A new file and its missing parents get the policy's mode at creation,
 * and an old one is narrowed before it is truncated or written. Opening only to read changes nothing.
 */
export function openPrivateFile(path: PathLike, flags: string, options?: Options): Promise<FileHandle> {
  return promised(() => openAsync(request(path, 'file', readOptions(options, OPTIONS)), flags))
}
