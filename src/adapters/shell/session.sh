# shellcheck shell=sh disable=SC2154,SC2034,SC2016
#
# Runs in the user's own shell, around each command. That shell may have a function or an alias in place of any
# built-in, so each is called through "$__pfs", which is `builtin` or `command`. Every name here starts with __pfs.
#
# These are set first: the variables __pfs_dir, __pfs_shown, __pfs_flags and __pfs_start for the snapshot, __pfs_there
# for a command that runs elsewhere, and __pfs_store, __pfs_bash, __pfs_zsh and __pfs_sh with the text of those files.
# The function __pfs_keeps sets __pfs_name to its argument, or to nothing for a name that must not be saved.
#
# Our messages go to descriptor 3. Everything else that our lines print, such as a trace, is thrown away.

# Removes the one function that would come between us and the built-ins. No other shell expands $+functions.
# shellcheck disable=SC2194,SC2195,SC2102,SC3028
__pfs_unshadow() {
  case $+functions in
  1)
    for __pfs in unhash unset disable; do
      case $+functions[builtin]$+functions[$__pfs] in 10) "$__pfs" -f builtin ;; esac
    done
    __pfs=builtin __pfs_dialect=zsh
    ;;
  *)
    case ${BASH_VERSINFO+bash} in
    bash)
      # In POSIX mode, no function can stand in for unset. Passing through that mode changes two options.
      __pfs=builtin __pfs_dialect=bash __pfs_posix=${POSIXLY_CORRECT+on} __pfs_options=:${BASHOPTS-}:
      POSIXLY_CORRECT=${POSIXLY_CORRECT-y}
      'unset' -f builtin
      case $__pfs_posix in '') 'unset' POSIXLY_CORRECT ;; esac
      case $__pfs_options in ::|*:inherit_errexit:*) ;; *) "$__pfs" shopt -u inherit_errexit ;; esac
      case $__pfs_options in *:expand_aliases:*) "$__pfs" shopt -s expand_aliases ;; esac
      ;;
    *)
      __pfs=command __pfs_dialect=sh
      'unset' -f command
      ;;
    esac
    ;;
  esac
}

__pfs_begin() {
  __pfs_unshadow
  __pfs_first='' __pfs_gone='' __pfs_session='' __pfs_before='' __pfs_saved=no __pfs_stale=''
  case $__pfs_dialect in
  bash) "$__pfs" eval "$__pfs_bash" ;;
  zsh) "$__pfs" eval "$__pfs_zsh" ;;
  sh) "$__pfs" eval "$__pfs_sh" ;;
  esac
}

# All file work happens in a fresh shell, which gets nothing of this one's. Call this only in a subshell.
__pfs_files() {
  # A shell that starts in a deleted directory complains.
  __pfs_cd /
  "$__pfs" exec /usr/bin/env -i /bin/sh -c "$__pfs_store" private-fs \
    "$__pfs_dir" "$__pfs_shown" "$__pfs_flags" "${HOME-}" "$__pfs_dialect" "$@"
}

__pfs_return() {
  "$__pfs" return "$1"
}

__pfs_fail() {
  "$__pfs" printf 'private-fs: %s\n' "$1" >&3
  __pfs_return 1
}

# Changes directory by way of OLDPWD, so that the user's `cd -` still leads there. zsh ignores an assignment to it.
__pfs_go() {
  __pfs_old=${OLDPWD-}
  __pfs_cd "$1" || "$__pfs" return 1
  __pfs_here=$PWD
  __pfs_cd "${__pfs_old:-.}"
  __pfs_cd "$__pfs_here"
}

# An unset is repeated for as long as each new shell is started with the variable.
__pfs_unset() {
  "$__pfs" eval "__pfs_had=\${$1+set}"
  case $__pfs_had in '') __pfs_stale=yes ;; *) __pfs_gone="$__pfs_gone __pfs_print_unset $1;" ;; esac
  __pfs_try unset "$1"
}

__pfs_load() {
  __pfs_text=$(__pfs_files load)
  case $? in 0) ;; 1) "$__pfs" return 1 ;; *) __pfs_fail "the shell's state could not be read." || "$__pfs" return ;; esac
  "$__pfs" unset __pfs_cwd
  __pfs_apply "$__pfs_text"
  __pfs_session=${__pfs_cwd-}
  "$__pfs" unset __pfs_cwd __pfs_text
  # Format 1 has the directory only in a file of its own.
  case $__pfs_session in '') __pfs_session=$(__pfs_files cwd) __pfs_session=${__pfs_session%??} ;; esac
  __pfs_return 0
}

# Goes to the session's directory or, failing that, to where it started.
__pfs_resume() {
  case $__pfs_session in
  ?*) { __pfs_go "$__pfs_session" && "$__pfs" return; } || __pfs_fail 'the last working directory is gone.' ;;
  esac
  __pfs_stale=yes
  case $__pfs_start in
  ?*) __pfs_go "$__pfs_start" || __pfs_fail "the session's first working directory is gone." ;;
  esac
}

# Fails only if the command is meant for a directory in which it can't run.
__pfs_restore() {
  __pfs_begin
  __pfs_load || __pfs_saved=never
  __pfs_resume
  __pfs_session=$PWD __pfs_before=${OLDPWD-}
  case $__pfs_there in
  ?*) __pfs_go "$__pfs_there" || __pfs_fail "the command's cwd can't be entered, so it was not run." || "$__pfs" return ;;
  esac
  __pfs_first=$(__pfs_exports) __pfs_first_dir=$PWD
}

__pfs_print_export() {
  __pfs_keeps "$1"
  case $__pfs_name in '') "$__pfs" return 0 ;; esac
  "$__pfs" eval "__pfs_has_$1=\${$1+set} __pfs_had=\${$1+set} __pfs_value=\${$1-}"
  case $__pfs_had in set) "$__pfs" printf 'export ' && __pfs_assign "$1" "$__pfs_value" ;; esac
}

__pfs_print_unset() {
  __pfs_keeps "$1"
  case $__pfs_name in '') "$__pfs" return 0 ;; esac
  "$__pfs" eval "__pfs_had=\${__pfs_has_$1-}"
  case $__pfs_had in '') "$__pfs" printf 'unset %s\n' "$1" ;; esac
}

# The variables and the directory are one text, so that commands which run at once can't mix them.
__pfs_print_state() {
  __pfs_each "$(__pfs_exports)" __pfs_print_export
  __pfs_each "$__pfs_first" __pfs_print_unset
  "$__pfs" eval "$__pfs_gone"
  "$__pfs" printf 'export ' && __pfs_assign __pfs_cwd "$__pfs_session"
  "$__pfs" printf '# end\n'
}

# The session moves with the command, unless that was sent elsewhere. The command may have assigned to PWD.
__pfs_locate() {
  case $__pfs_there in
  '')
    __pfs_session=${PWD-}
    "$__pfs" test "$__pfs_session" -ef . && "$__pfs" return
    __pfs_real=$("$__pfs" pwd -P && "$__pfs" printf .) && __pfs_session=${__pfs_real%??}
    ;;
  *) OLDPWD=$__pfs_before ;;
  esac
}

__pfs_drop_if_huge() {
  "$__pfs" eval "__pfs_value=\${#$1}"
  "$__pfs" test "$__pfs_value" -lt 32768 || { "$__pfs" unset "$1" && __pfs_fail "$1 is too large to be saved."; }
}

# A status over 1 means that the fresh shell did not start. One huge variable keeps any program from starting.
__pfs_write() (
  __pfs_plain
  __pfs_locate
  __pfs_print_state | (__pfs_files save "$__pfs_session")
  case $? in 0) "$__pfs" exit 0 ;; 1) "$__pfs" exit 1 ;; esac
  __pfs_each "$(__pfs_exports)" __pfs_drop_if_huge
  __pfs_print_state | (__pfs_files save "$__pfs_session") || __pfs_fail "the shell's state could not be saved."
)

__pfs_write_definitions() (
  __pfs_plain
  { __pfs_print_definitions && "$__pfs" printf '# end\n'; } | __pfs_files define
)

__pfs_unchanged() {
  "$__pfs" test "$__pfs_stale${PWD-}" = "$__pfs_first_dir" && "$__pfs" test -f "$__pfs_dir/private-fs-shell.vars" &&
    "$__pfs" test "$(__pfs_exports)" = "$__pfs_first"
}

__pfs_save() {
  __pfs_unshadow
  case $__pfs_saved in no) __pfs_unchanged || __pfs_write || __pfs_return 0 ;; esac
  __pfs_saved=yes
}

# shellcheck disable=SC2015
__pfs_bootstrap() {
  __pfs_begin
  case $__pfs_start in
  ?*) OLDPWD='' && __pfs_go "$__pfs_start" || __pfs_fail "the session's cwd can't be entered." || "$__pfs" return ;;
  esac
  __pfs_write || "$__pfs" return
  case $__pfs_dialect in bash | zsh) __pfs_write_definitions ;; esac
}

__pfs_cleanup() {
  __pfs_unshadow
  (__pfs_files remove)
}
