# shellcheck shell=bash disable=SC2154,SC2034,SC2016
#
# What session.sh needs from bash. It keeps to what bash 3.2 has, which is the one on macOS.

# Undoes the options and traps that would change how our lines work. It runs in a subshell.
__pfs_plain() {
  "$__pfs" set +aeux -f +o pipefail
  "$__pfs" trap - DEBUG ERR RETURN
  "$__pfs" shopt -u nocasematch
}

__pfs_cd() {
  "$__pfs" cd -- "$1"
}

# Lists the exported variables with their values, to be compared or given to __pfs_each.
__pfs_exports() {
  "$__pfs" declare -xp
}

# Calls $2 with each name in such a list. Only names are taken from it, since old versions damage some values there.
__pfs_each() {
  __pfs_split "$1"
  for __pfs_line in "${__pfs_lines[@]}"; do
    __pfs_line=${__pfs_line%%=*}
    case $__pfs_line in 'declare -'*[aA]*' '*) ;; 'declare -'*) "$2" "${__pfs_line##* }" ;; esac
  done
}

__pfs_split() {
  "$__pfs" local IFS=$'\n'
  # shellcheck disable=SC2206
  __pfs_lines=($1)
}

# Prints an assignment that every POSIX shell reads byte for byte.
__pfs_assign() {
  __pfs_quote=\'\"\'\"\'
  "$__pfs" printf "%s='%s'\n" "$1" "${2//\'/$__pfs_quote}"
}

# An assignment to a read-only variable, such as a hardened TMOUT, must end neither the shell nor the restore.
__pfs_try() {
  "$__pfs" command "$@"
}

# Evaluates a saved state and the definitions after it.
__pfs_apply() {
  "$__pfs" shopt -q expand_aliases && __pfs_expands=-s || __pfs_expands=-u
  "$__pfs" shopt -s expand_aliases
  "$__pfs" alias export='__pfs_try export' unset=__pfs_unset
  "$__pfs" eval "$1"
  __pfs_end_aliases
}

__pfs_end_aliases() {
  "$__pfs" unalias export unset
  "$__pfs" shopt "$__pfs_expands" expand_aliases
}

# Starts the definitions. As sh, bash refuses many functions' names. One that needs extglob can't be read without it.
__pfs_define() {
  case ${POSIXLY_CORRECT+on} in on) __pfs_end_aliases; "$__pfs" return 1 ;; esac
  __pfs_expands=-s
  "$__pfs" shopt -u expand_aliases
  "$__pfs" shopt -s extglob
}

__pfs_print_definitions() {
  __pfs_text=$(__pfs_list_definitions)
  case $__pfs_text in '') "$__pfs" return 0 ;; esac
  "$__pfs" shopt -q extglob && __pfs_extglob=-s || __pfs_extglob=-u
  "$__pfs" printf '__pfs_define || "$__pfs" return\n%s\n"$__pfs" shopt %s extglob\n' "$__pfs_text" "$__pfs_extglob"
}

__pfs_print_alias() {
  "$__pfs" printf '"$__pfs" alias' && "$__pfs" printf ' %q' "$@" && "$__pfs" printf '\n'
}

__pfs_list_definitions() {
  __pfs_split "$("$__pfs" declare -F)"
  for __pfs_line in "${__pfs_lines[@]}"; do
    __pfs_name=${__pfs_line##* }
    case $__pfs_name in __pfs_*) "$__pfs" continue ;; esac
    "$__pfs" declare -f -- "$__pfs_name"
    case $__pfs_line in 'declare -f'*x*' '*) "$__pfs" printf '"$__pfs" export -f %q\n' "$__pfs_name" ;; esac
  done
  # Each line of the list is a call of alias.
  __pfs_aliases=$("$__pfs" alias -p)
  "$__pfs" unalias -a
  "$__pfs" eval 'alias() { __pfs_print_alias "$@"; }'
  "$__pfs" eval "$__pfs_aliases"
}
