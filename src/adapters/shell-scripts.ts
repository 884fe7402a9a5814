// Puts the text of a snapshot's scripts together, from the files in shell/. Pure.

import { type PathLike, pathText } from '../core/index.js'
import { invalidArgument, invalidPath } from '../errors.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { isExcused } from '../policy/mode.js'
import { type Policy, policyOf } from '../policy/policy.js'
import { tierOf } from '../policy/protected.js'
import { SNAPSHOT } from '../state/names.js'
import { lazy, paths } from '../sys/platform.js'
import { quote, shellWord } from '../text.js'
import bash from './shell/bash.sh?raw'
import session from './shell/session.sh?raw'
import sh from './shell/sh.sh?raw'
import store from './shell/store.sh?raw'
import zsh from './shell/zsh.zsh?raw'

/** What `wrap` takes. */
export interface WrapOptions {
  /** Runs this one command there, without moving the session. A relative path starts from the session's directory. */
  cwd?: PathLike
}

/** Shell text that carries a session from one shell to the next. */
export interface ShellScripts {
  readonly envFile: string
  readonly cwdFile: string
  /** Run it once, in a login shell, to capture the starting state, with the functions and aliases of bash and zsh. */
  readonly bootstrap: string
  /** Restores the state, runs `command`, and saves the state again. The command keeps its umask, status and output. */
  wrap(command: string, options?: WrapOptions): string
  /** Removes the files and their directory. */
  readonly cleanup: string
}

/** What `shellSnapshotScripts` takes. */
export interface ShellScriptOptions {
  /** Where the session starts, whatever a start-up file does. Default: where the bootstrap finds itself. */
  cwd?: PathLike
  /** Variables that never reach the disk, as names or patterns such as `'AWS_*'`. */
  omit?: readonly string[]
  /** Only its `skipChmod` matters: a snapshot is a secret under every other policy. */
  policy?: Policy
}

export const SCRIPT_OPTIONS: Schema<ShellScriptOptions> = { cwd: PARSED, omit: PARSED, policy: PARSED }

/** What is no name, what each shell sets for itself, and our own. */
const NEVER_SAVED = '*[!A-Za-z0-9_]* [0-9]* _ PWD SHLVL UID EUID PPID SHELLOPTS BASHOPTS __pfs*'.split(' ')

const ABSOLUTE = /^([a-z]:)?\//i

function checkDirectory(dir: string): string {
  if (typeof dir === 'string' && ABSOLUTE.test(dir) && !dir.includes('\0')) return dir
  throw invalidPath(dir, 'is not an absolute path. A snapshot and its cwd must be found from any working directory.')
}

function checkNames(omit: readonly string[]): string[] {
  if (!Array.isArray(omit)) throw invalidArgument('omit', omit, 'an array of variable names')
  return omit.map((name) => {
    if (typeof name === 'string' && /^\s*[a-z_*][\w*]*\s*$/i.test(name)) return name.trim().replace(/\*+/g, '*')
    throw invalidArgument('A name in omit', name, 'the name of a variable or a pattern, such as API_TOKEN or AWS_*')
  })
}

/** The directory may be on another machine, so it is judged by its name alone. */
function flagsFor(dir: string, policy: Policy, creates: boolean): string {
  const anywhere = { platform: 'linux', homes: new Set<string>(), temps: new Set<string>() }
  return (
    (tierOf(dir, { mode: 0o040700, uid: 0, gid: 0 }, false, anywhere) ? '' : 'o') +
    (creates ? 'c' : '') +
    (isExcused({ policy, secret: true }) ? 's' : '')
  )
}

/** The text goes on a command line, so it is sent without comments and indents. */
const terse = (script: string): string => script.replace(/^[ \t]*(#.*\n|\n)?/gm, '')

/** For text that zsh reads. A backslash keeps its global aliases off the name of a built-in. */
const unaliased = (script: string): string => terse(script).replace(/(?<="\$__pfs" )(?=[a-z])/g, '\\')

const assignments = (values: Record<string, string>): string =>
  Object.entries(values)
    .map(([name, value]) => `__pfs_${name}=${shellWord(value)}`)
    .join(' ')

const library = lazy(() =>
  [
    assignments({ store: terse(store), bash: terse(bash), zsh: unaliased(zsh), sh: terse(sh) }),
    unaliased(session),
  ].join('\n'),
)

/** Our own lines report through descriptor 3. The second half is for a shell whose stderr is closed. */
const quietly = (line: string): string =>
  unaliased(`{ ${line}; } 3>&2 >/dev/null 2>&1 || { ${line}; } >/dev/null 2>&1 3>&1`)

const SAVE = quietly('__pfs_save; "$__pfs" set +xv')

/** A leading `./` keeps cd from searching CDPATH, or taking the name for an option. */
function elsewhere(cwd: PathLike | undefined): string {
  const path = cwd === undefined ? '' : pathText(cwd)
  return path === '' || ABSOLUTE.test(path) ? path : `./${path}`
}

/** `creates` says whether the scripts make the directory when it is missing. */
export function scriptsFor(directory: string, options: ShellScriptOptions, creates: boolean): ShellScripts {
  const dir = paths.posix.normalize(checkDirectory(directory)).replace(/(?<=.)\/$/, '')
  const start = options.cwd === undefined ? '' : checkDirectory(pathText(options.cwd))
  const settings = assignments({ dir, shown: quote(dir), flags: flagsFor(dir, policyOf(options), creates), start })
  const dropped = [...NEVER_SAVED, ...checkNames(options.omit ?? [])].join('|')
  const keeps = `__pfs_keeps() { case $1 in (${dropped}) __pfs_name= ;; (*) __pfs_name=$1 ;; esac; }`
  // One compound command is parsed whole before it runs, so a command that reads stdin can't swallow the rest.
  const script = (there: string, ...lines: string[]) =>
    ['{', settings, assignments({ there }), keeps, library(), ...lines, '}'].join('\n')
  return {
    envFile: paths.posix.join(dir, `${SNAPSHOT}.vars`),
    cwdFile: paths.posix.join(dir, `${SNAPSHOT}.cwd`),
    bootstrap: script('', quietly('__pfs_bootstrap')),
    cleanup: script('', quietly('__pfs_cleanup')),
    wrap(command, given) {
      const { cwd } = readOptions<WrapOptions>(given, { cwd: PARSED })
      if (typeof command !== 'string' || command.includes('\0'))
        throw invalidArgument('command', typeof command, 'text without a NUL')
      return script(
        elsewhere(cwd),
        `if ${quietly('__pfs_restore')}; then`,
        // The trap covers `exit` and `set -e`; the line after the command covers one that sets a trap of its own.
        `"$__pfs" \\trap ${shellWord(SAVE)} EXIT`,
        `"$__pfs" \\eval ${shellWord(` ${command}`)}`,
        `{ __pfs_status=$?; } 2>/dev/null; ${SAVE}`,
        'else __pfs_status=1; fi',
        '__pfs_return "$__pfs_status"',
      )
    },
  }
}

/** The scripts of a snapshot in `dir`, an absolute path, as pure text for a shell over SSH or in a container. */
export function shellSnapshotScripts(dir: string, options?: ShellScriptOptions): ShellScripts {
  return scriptsFor(dir, readOptions(options, SCRIPT_OPTIONS), true)
}
