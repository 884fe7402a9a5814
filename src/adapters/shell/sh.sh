# shellcheck shell=sh disable=SC2154,SC2034,SC2016
#
# What session.sh needs from dash and busybox sh. They can't list their functions, so none is saved.

__pfs_plain() {
  "$__pfs" set +aeux -f
}

__pfs_cd() {
  "$__pfs" cd -- "$1"
}

__pfs_exports() {
  "$__pfs" export -p
}

# The list is a row of export commands, which the shell itself takes apart once export means something else.
__pfs_each() {
  __pfs_action=$2
  "$__pfs" alias export=__pfs_one
  "$__pfs" eval "$1"
}

__pfs_one() {
  "$__pfs_action" "${1%%=*}"
  "$__pfs" alias export=__pfs_one
}

# These shells quote a value for us only when they print an alias.
__pfs_assign() {
  "$__pfs" alias "$1=$2"
  "$__pfs" alias "$1"
  "$__pfs" unalias "$1"
}

__pfs_try() {
  "$__pfs" "$@"
}

__pfs_apply() {
  "$__pfs" alias export='__pfs_try export' unset=__pfs_unset
  "$__pfs" eval "$1"
  "$__pfs" unalias export unset
}
