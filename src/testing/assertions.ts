import { AssertionError } from 'node:assert'
import type { Stats } from 'node:fs'
import { absolute, type PathLike, request } from '../core/index.js'
import { Names } from '../home/names.js'
import { jobFor } from '../home/tree.js'
import type { Home } from '../home/types.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { permissions } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { isWindows } from '../sys/platform.js'
import { runSync } from '../sys/task.js'
import { octal, quote } from '../text.js'
import { describe, judge } from '../tree/findings.js'
import { scan, type TreeOptions } from '../tree/scan.js'

/** What `assertPrivate` takes: a policy, if what it intends should pass. */
export type PrivateOptions = Pick<TreeOptions, 'policy'>

/** What `assertPrivateTree` takes. */
export type PrivateTreeOptions = Pick<TreeOptions, 'policy' | 'exclude'>

const PRIVATE_OPTIONS: Schema<PrivateOptions> = { policy: PARSED }
const PRIVATE_TREE_OPTIONS: Schema<PrivateTreeOptions> = { ...PRIVATE_OPTIONS, exclude: PARSED }

const MAX_SHOWN = 100

function fail(message: string): never {
  throw new AssertionError({ message })
}

/** A path that cannot be judged fails a negated matcher too. */
function existing(path: string): Stats {
  const stat = sys.statIfThere(path) ?? fail(`${quote(path)} does not exist.`)
  return isWindows ? fail(`${quote(path)} cannot be checked: Windows has no mode bits.`) : stat
}

/** Why the entry is not private, or nothing if it is. */
function leakAt(path: PathLike, options?: PrivateOptions): string | undefined {
  const checked = readOptions(options, PRIVATE_OPTIONS)
  const stat = existing(absolute(path))
  const rule = request(path, stat.isDirectory() ? 'dir' : 'file', checked)
  const issue = judge(rule, { stat })
  return issue && describe(issue).message
}

/** A directory, or a home, which knows its policy, its secrets and its shares. */
export type Tree = PathLike | Pick<Home, 'dir' | 'policy' | 'declared'>

const isHome = (tree: Tree): tree is Exclude<Tree, PathLike> => 'declared' in Object(tree)

const dirOf = (tree: Tree): PathLike => (isHome(tree) ? tree.dir : tree)

function leaksIn(tree: Tree, given?: PrivateTreeOptions): string | undefined {
  const options = readOptions(given, PRIVATE_TREE_OPTIONS)
  const home = isHome(tree) ? tree : undefined
  const req = request(dirOf(tree), 'dir', { policy: options.policy ?? home?.policy })
  existing(req.path)
  const job = home ? jobFor(req, new Names(req.path, home.declared), false) : { repair: false }
  const { total, findings } = runSync(scan(req, { ...options, strict: true, maxFindings: MAX_SHOWN }, job), req.path)
  if (total === 0) return undefined
  const lines = findings.map(({ message, exposure }) => `  ${message} [${exposure}]`)
  if (total > findings.length) lines.push(`  and ${total - findings.length} more`)
  return [`${quote(req.path)} is not private:`, ...lines].join('\n')
}

/** Fails unless the file or directory exists, is ours or root's, and is closed to other accounts. Links are followed. */
export function assertPrivate(path: PathLike, options?: PrivateOptions): void {
  const leak = leakAt(path, options)
  if (leak) fail(leak)
}

/** Fails unless a directory and everything in it is private, even what a closed directory shields. */
export function assertPrivateTree(tree: Tree, options?: PrivateTreeOptions): void {
  const leaks = leaksIn(tree, options)
  if (leaks) fail(leaks)
}

const verdict = (path: PathLike, problem: string | undefined, quality: string) => ({
  pass: problem === undefined,
  message: () => problem ?? `Expected ${quote(absolute(path))} not to ${quality}.`,
})

/** For `expect.extend` in vitest or jest. */
export const privateMatchers = {
  toBePrivate: (path: PathLike, options?: PrivateOptions) => verdict(path, leakAt(path, options), 'be private'),
  toBePrivateTree: (tree: Tree, options?: PrivateTreeOptions) =>
    verdict(dirOf(tree), leaksIn(tree, options), 'be a private tree'),
  toHaveMode(path: PathLike, mode: number | string) {
    const expected = typeof mode === 'number' ? mode : Number(`0o${mode.trim().replace(/^0o/i, '')}`)
    if ((expected & 0o7777) !== expected) fail(`${mode} is not a mode. Pass one such as 0o600 or '0600'.`)
    const actual = permissions(existing(absolute(path)))
    const problem = `${quote(absolute(path))} has mode ${octal(actual)}, not ${octal(expected)}${typeof mode === 'number' ? ` (the number ${mode})` : ''}. ${leakAt(path) ?? ''}`
    return verdict(path, actual === expected ? undefined : problem.trim(), `have mode ${octal(expected)}`)
  },
}

/** The types of `privateMatchers`. Importing this entry adds them to vitest's `expect`. */
export interface PrivateMatchers<R = void> {
  /** See `assertPrivate`. */
  toBePrivate(options?: PrivateOptions): R
  /** See `assertPrivateTree`. */
  toBePrivateTree(options?: PrivateTreeOptions): R
  /** Compares the permission bits, setgid included, with `0o600` or `'0600'`. */
  toHaveMode(mode: number | string): R
}
