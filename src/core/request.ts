import { invalidPath, relabel } from '../errors.js'
import { FLAG, PARSED, type Schema } from '../options.js'
import type { Kind, Rule } from '../policy/mode.js'
import { type Policy, policyOf } from '../policy/policy.js'
import type { Host } from '../policy/protected.js'
import { callerUid, child, isWindows, paths, url, withoutNamespace } from '../sys/platform.js'
import { LocalHost } from './host.js'
import { trace } from './resolve.js'

/** A path or a file URL. A relative path is taken from the working directory at the time of the call. */
export type PathLike = string | URL

/** What every function that creates, opens or narrows takes. */
export interface Options {
  /** From `resolvePolicy`. Default: no carve-outs. */
  policy?: Policy
  /** Keeps the entry owner-only under every policy. Declare tokens and keys so. */
  secret?: boolean
  /** Accepts a symbolic link as the last component, if root, the caller or the owner of its target made it. */
  followSymlinks?: boolean
}

export const OPTIONS: Schema<Options> = { policy: PARSED, secret: FLAG, followSymlinks: FLAG }

/** The home that a path lies in, for the few decisions that depend on it. */
export interface Enclosure {
  readonly dir: string
  /** What kind of directory a missing parent is, by its real path. */
  kindOf(real: string): Kind
}

/** One call on one absolute path. */
export interface Request<T = unknown> extends Rule {
  readonly path: string
  readonly options: T
  /** Whether a link is accepted as the last component. Only a path that the caller gave can be allowed to be one. */
  readonly follow: 'yes' | 'if-asked' | 'never'
  readonly host: Host
  /** How many of the directories above the path are secrets, should they have to be made. */
  readonly secretParents?: number
  readonly home?: Enclosure
  /** The path lies behind a link that was followed. */
  readonly linked?: boolean
}

const UNTIDY = /\/(\.\.?(\/|$)|\/|$)|[\0\ud800-\udfff]/
const UP_TO_LAST_PARENT = isWindows ? /$^/ : /^(?:.*\/)?\.\.(?=\/|$)/s

function fromUrl(input: PathLike): string {
  try {
    return url().fileURLToPath(input)
  } catch {
    throw invalidPath(
      input?.toString(),
      `is not a path${ArrayBuffer.isView(input) ? ', but bytes' : ''}. Pass a string or a file URL.`,
    )
  }
}

export function pathText(input: PathLike): string {
  const text = typeof input === 'string' && !input.startsWith('file://') ? input : fromUrl(input)
  if (text.trim() === '' || text.includes('\0')) throw invalidPath(text, 'is not a path: it is empty or holds a NUL.')
  if (!text.isWellFormed()) throw invalidPath(text, 'is not a path that Node can spell. Rename it to UTF-8.')
  return text
}

/** The absolute form of a path, without the trailing slash that would defeat lstat and O_NOFOLLOW. */
export function absolute(input: PathLike): string {
  if (!isWindows && typeof input === 'string' && input[0] === '/' && !UNTIDY.test(input)) return input
  const text = withoutNamespace(pathText(input))
  const head = UP_TO_LAST_PARENT.exec(text)?.[0]
  if (!head) return paths.resolve(text)
  // After a link, `..` means the parent of its target to the kernel, and so to every other user of this path.
  const { real } = trace(paths.isAbsolute(head) ? head : `${process.cwd()}/${head}`, callerUid())
  return paths.resolve(real + text.slice(head.length))
}

/** `options` have been through `readOptions`, or are the library's own. */
export function request<T extends Options>(
  path: PathLike,
  kind: Kind,
  options: T,
  secretParents = 0,
  home?: Enclosure,
): Request<T> {
  const policy = policyOf(options)
  return {
    path: absolute(path),
    options,
    policy,
    kind,
    secret: options.secret === true,
    caller: callerUid(),
    follow: options.followSymlinks ? 'yes' : 'if-asked',
    host: new LocalHost(policy),
    secretParents,
    home,
  }
}

/** The request for an entry, with a name that we chose, in the directory that `req` is about. */
export const within = (req: Request, name: string, kind: Kind = 'file'): Request => ({
  ...req,
  path: child(req.path, name),
  kind,
  caller: callerUid(),
  follow: 'never',
  secretParents: req.secret ? (req.secretParents ?? 0) + 1 : 0,
})

/** Runs `work` so that a system error names the caller's path. */
export function serve<T>(req: Request, work: (req: Request) => T): T {
  try {
    return work(req)
  } catch (error) {
    throw relabel(error, req.path)
  }
}
