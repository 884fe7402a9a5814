// The shell text of a snapshot. Pure.

import { invalidArgument, invalidPath } from '../errors.js'
import { type NoOptions, PARSED, readOptions, refuseOptions, type Schema } from '../options.js'
import { isExcused } from '../policy/mode.js'
import { type Policy, policyOf } from '../policy/policy.js'
import { tierOf } from '../policy/protected.js'
import { SNAPSHOT } from '../state/names.js'
import { paths } from '../sys/platform.js'
import { quote, shellWord } from '../text.js'

/** Shell text that carries exported variables and the working directory from one shell to the next. */
export interface ShellScripts {
  readonly envFile: string
  readonly cwdFile: string
  /** Run it once, in a login shell, to capture the starting state. */
  readonly bootstrap: string
  /** Restores the state, runs `command`, and saves the state again. The command keeps its umask, status and output. */
  wrap(command: string, options?: NoOptions): string
  /** Removes the files and their directory. */
  readonly cleanup: string
}

/** What `shellSnapshotScripts` takes. */
export interface ShellScriptOptions {
  /** Names of variables that never reach the disk. */
  omit?: readonly string[]
  /** Only its `skipChmod` matters: a snapshot is a secret under every other policy. */
  policy?: Policy
}

export const SCRIPT_OPTIONS: Schema<ShellScriptOptions> = { omit: PARSED, policy: PARSED }

const ENV_FILE = `${SNAPSHOT}.vars`
const CWD_FILE = `${SNAPSHOT}.cwd`

/** Read-only in bash, or ours and exported by a command's `set -a`. */
const NEVER_SAVED = 'UID EUID PPID SHELLOPTS BASHOPTS __pfs_status __pfs_saved __pfs_state __pfs_names __pfs_cwd'

/**
 * All file work happens in a fresh /bin/sh, which gets the exported variables and nothing else of the command's shell:
 * no options, functions, aliases or IFS. Its umask and working directory are its own to change.
 *
 * Arguments: the directory, its printable form, flags (`o`: it is our own to close and remove; `s`: skip chmod),
 * the verb, and for `save` the names that the shell was started with, so that an `unset` carries over too.
 *
 * `enter` changes into the directory before it checks it, so a swap afterwards does not matter. Files come from
 * mktemp because a default ACL overrides the umask.
 */
const HELPER = String.raw`unset -f cd command echo printf pwd test
__pfs_dir=$1 __pfs_shown=$2 __pfs_flags=$3 __pfs_temp=
fail() { printf 'private-fs: the shell snapshot %s %s\n' "$__pfs_shown" "$1" >&2; exit 1; }
mine() { test -f "$1" && test ! -L "$1" && test -O "$1"; }
exists() { test -e "$__pfs_dir" || test -L "$__pfs_dir"; }
flag() { case $__pfs_flags in *$1*) ;; *) return 1 ;; esac; }
closed() { case $(command -p ls -ld .) in d????????[tT]* | d????-??-*) ;; *) return 1 ;; esac; }
own() { flag o && test ! -k . && test ! . -ef "$HOME"; }
present() { eval 'test "${'$'}{'"$1"'+set}"'; }
enter() {
  cd -P -- "$__pfs_dir" 2>/dev/null && test -O . && test ! -L "$__pfs_dir" && test . -ef "$__pfs_dir" ||
    fail 'is not a directory of yours, so it is not used. Remove it or choose another.'
  flag s || closed || { own && test "$PWD" = "$__pfs_dir" && command -p chmod go-rwx . && closed; } ||
    fail 'can be written by other accounts, so it is not used. Choose a directory of its own.'
}
put() {
  if test -L "$1" || test -d "$1"; then command -p rm -f "./$1" || return; fi
  __pfs_temp=$(command -p mktemp ./${SNAPSHOT}.XXXXXXXXXX) &&
    printf '%s\n' "$2" >"$__pfs_temp" && command -p mv -f "$__pfs_temp" "./$1"
} 2>/dev/null
case $4 in
load)
  for __pfs_name in $(export -p | LC_ALL=C command -p sed -n 's/^export \([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    ! present "$__pfs_name" || __pfs_names="$__pfs_names $__pfs_name"
  done
  echo "__pfs_names='$__pfs_names'"
  exists || exit 0
  enter
  if mine ${CWD_FILE}; then
    printf "__pfs_cwd='" && LC_ALL=C command -p sed "s/'/'\\\\''/g" ${CWD_FILE}
    printf "'\n%s\n" 'cd -- "${'$'}{__pfs_cwd%?}" >/dev/null || echo "private-fs: the last working directory is gone" >&3'
  fi
  ! mine ${ENV_FILE} || command -p cat ${ENV_FILE} ;;
save)
  __pfs_env=$(
    for __pfs_name in $5; do present "$__pfs_name" || echo "unset $__pfs_name"; done
    unset PWD SHLVL _
    export -p
  ) || fail 'could not be taken.'
  __pfs_pwd=$(pwd 2>/dev/null; echo .)
  umask 077
  exists || command -p mkdir -p -m 700 -- "$__pfs_dir" 2>/dev/null || exists || fail 'could not be created.'
  enter
  put ${ENV_FILE} "$__pfs_env" && case $__pfs_pwd in /*) put ${CWD_FILE} "${'$'}{__pfs_pwd%??}" ;; esac ||
    { command -p rm -f "$__pfs_temp" 2>/dev/null; fail 'could not be saved. Is the disk full?'; } ;;
remove)
  exists || exit 0
  enter
  command -p rm -f ./${ENV_FILE} ./${CWD_FILE} ./${SNAPSHOT}.?????????? || exit
  ! own || { cd / && command -p rmdir -- "$__pfs_dir" 2>/dev/null; } || : ;;
esac`

function checkDirectory(dir: string): string {
  if (typeof dir === 'string' && /^([a-z]:)?\/[^\0]*$/i.test(dir))
    return paths.posix.normalize(dir).replace(/(?<=.)\/$/, '')
  throw invalidPath(dir, 'is not an absolute path. A snapshot must be found from any working directory.')
}

function checkNames(omit: readonly string[]): string[] {
  if (!Array.isArray(omit)) throw invalidArgument('omit', omit, 'an array of variable names')
  return omit.map((name) => {
    if (typeof name === 'string' && /^\s*[a-z_]\w*\s*$/i.test(name)) return name.trim()
    throw invalidArgument('A name in omit', name, 'the whole name of a variable, such as API_TOKEN')
  })
}

/** The directory may be on another machine, so it is judged by its name alone. */
function flagsFor(dir: string, policy: Policy): string {
  const anywhere = { platform: 'linux', homes: new Set<string>(), temps: new Set<string>() }
  return (
    (tierOf(dir, { mode: 0o040700, uid: 0, gid: 0 }, false, anywhere) ? '' : 'o') +
    (isExcused({ policy, secret: true }) ? 's' : '')
  )
}

/**
 * An assignment to a read-only variable, such as a hardened TMOUT, must end neither the shell nor the restore.
 * `command` sees to that, except in zsh, where it runs no built-in.
 */
const RESTORE = `{
  if command unset __pfs_cwd; then alias export='command export' unset='command unset'
  else __pfs_try() { eval 'builtin "$@"'; }; alias export='__pfs_try export' unset='__pfs_try unset'; fi
  eval "$__pfs_state"
  unalias export unset
} 3>&2 2>/dev/null || :`

/** The scripts of a snapshot in `dir`, an absolute path, as pure text for a shell over SSH or in a container. */
export function shellSnapshotScripts(directory: string, given?: ShellScriptOptions): ShellScripts {
  const options = readOptions(given, SCRIPT_OPTIONS)
  const dir = checkDirectory(directory)
  const dropped = [...NEVER_SAVED.split(' '), ...checkNames(options.omit ?? [])].map((name) => `-u ${name}`).join(' ')
  const args = [HELPER, 'private-fs', dir, quote(dir), flagsFor(dir, policyOf(options))].map(shellWord).join(' ')
  const define = `__pfs() { command -p env ${dropped} /bin/sh -c ${args} "$@"; }`
  // One compound command is parsed whole before it runs, so a command that reads stdin can't swallow the rest.
  const script = (...lines: string[]) => ['{', define, ...lines, '}'].join('\n')
  return {
    envFile: paths.posix.join(dir, ENV_FILE),
    cwdFile: paths.posix.join(dir, CWD_FILE),
    bootstrap: script("__pfs save ''"),
    cleanup: script('__pfs remove'),
    wrap(command, none) {
      refuseOptions(none)
      if (typeof command !== 'string' || command.includes('\0'))
        throw invalidArgument('command', typeof command, 'text without a NUL')
      return script(
        '__pfs_save() { case $__pfs_saved in no) __pfs_saved=yes; __pfs save "$__pfs_names" || : ;; esac; }',
        '__pfs_return() { return "$1"; }',
        '__pfs_saved=no __pfs_names=',
        '__pfs_state=$(__pfs load) || __pfs_saved=never __pfs_state=',
        RESTORE,
        'unset __pfs_state __pfs_cwd',
        // The trap covers `exit` and `set -e`; the lines after the command cover one that sets a trap of its own.
        "trap '{ set +x; } 2>/dev/null; __pfs_save' EXIT",
        `eval ${shellWord(` ${command}`)}`,
        '{ __pfs_status=$?; set +x; } 2>/dev/null',
        '__pfs_save',
        '__pfs_return "$__pfs_status"',
      )
    },
  }
}
