import { printable, shown } from './text.js'

/** Why a call was refused. Ordinary failures (`ENOENT`, `ENOSPC`) keep Node's own error and code. */
export type ErrorCode =
  | 'ERR_CANNOT_PROTECT'
  | 'ERR_FOREIGN_OWNER'
  | 'ERR_HARD_LINK'
  | 'ERR_INSIDE_CHECKOUT'
  | 'ERR_INVALID_ARCHIVE'
  | 'ERR_INVALID_ARGUMENT'
  | 'ERR_INVALID_JSON'
  | 'ERR_INVALID_PATH'
  | 'ERR_INVALID_POLICY'
  | 'ERR_LOCK_LOST'
  | 'ERR_LOCKED'
  | 'ERR_NEEDS_BACKUP'
  | 'ERR_NO_OUTPUT'
  | 'ERR_PROTECTED_PATH'
  | 'ERR_SYMLINK'
  | 'ERR_TOO_LARGE'
  | 'ERR_UNSAFE_ANCESTOR'
  | 'ERR_WRONG_TYPE'

/** A refusal. The message says what was found, why it was refused and what fixes it; it never holds file contents. */
export class PrivateFsError extends Error {
  override readonly name = 'PrivateFsError'
  readonly code: ErrorCode
  /** The absolute path that the refusal is about, if there is one. */
  readonly path: string | undefined

  constructor(code: ErrorCode, message: string, path?: string, cause?: unknown) {
    super(message, cause === undefined ? undefined : { cause })
    this.code = code
    this.path = path
  }
}

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code

export const hasCode = (error: unknown, ...codes: string[]): boolean => codes.includes(codeOf(error) ?? '')

export const invalidArgument = (name: string, value: unknown, expected: string): PrivateFsError =>
  new PrivateFsError('ERR_INVALID_ARGUMENT', `${name} is ${shown(value)}. Pass ${expected}.`)

export const invalidPath = (path: unknown, problem: string): PrivateFsError =>
  new PrivateFsError('ERR_INVALID_PATH', `${shown(path)} ${problem}`, typeof path === 'string' ? path : undefined)

const DESCRIPTIONS = {
  EAGAIN: 'resource temporarily unavailable',
  EEXIST: 'file already exists',
  EIO: 'i/o error',
  EISDIR: 'illegal operation on a directory',
  ELOOP: 'too many symbolic links encountered',
  EMFILE: 'too many open files',
  ENOENT: 'no such file or directory',
  ENOTDIR: 'not a directory',
  EPERM: 'operation not permitted',
}

/** An ordinary failure that we saw coming, in the shape that Node gives it. */
export const systemError = (code: keyof typeof DESCRIPTIONS, path: string): NodeJS.ErrnoException =>
  Object.assign(new Error(`${code}: ${DESCRIPTIONS[code]}, open '${printable(path)}'`), { code, syscall: 'open', path })

const final = new WeakSet<object>()

/** Marks an error that `relabel` must leave alone, such as one from the caller's own stream. */
export function asItIs<T>(error: T): T {
  if (Object(error) === error) final.add(error as object)
  return error
}

/** Puts the caller's path on a system error, once, in place of the descriptor or staged name that was really used. */
export function relabel(error: unknown, path: string): unknown {
  const failure = error as (NodeJS.ErrnoException & { dest?: string }) | undefined
  if (!failure?.syscall || final.has(failure)) return error
  const message = `${failure.message.split(',')[0]}, ${failure.syscall} '${printable(path)}'`
  failure.stack = failure.stack?.replace(failure.message, () => message)
  delete failure.dest
  return asItIs(Object.assign(failure, { message, path }))
}
