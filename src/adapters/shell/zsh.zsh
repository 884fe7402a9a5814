# What session.sh needs from zsh. bash.sh says what each function is for.

__pfs_plain() {
  "$__pfs" emulate -R zsh +o xtrace
  "$__pfs" trap - DEBUG ZERR
}

# -q keeps the user's chpwd hooks out of it.
__pfs_cd() {
  "$__pfs" cd -q -- "$1"
}

__pfs_exports() {
  "$__pfs" emulate -L zsh
  "$__pfs" print -r -- ${(ok)parameters[(R)(scalar|integer|float)*-export*]}
  "$__pfs" export -p
}

__pfs_each() {
  for __pfs_each_name in ${(s: :)${1%%$'\n'*}}; do "$2" "$__pfs_each_name"; done
}

__pfs_assign() {
  "$__pfs" print -r -- "$1=${(qq)2}"
}

# An error ends only the innermost eval.
__pfs_try() {
  "$__pfs" eval '"$__pfs" "$@"'
}

__pfs_apply() {
  "$__pfs" emulate -L zsh -o aliases
  "$__pfs" alias export='__pfs_try export' unset=__pfs_unset
  "$__pfs" eval "$1"
  "$__pfs" unalias export unset
}

# zsh reads all that eval is given before it runs any, so the definitions are quoted to keep our aliases out of them.
__pfs_print_definitions() {
  __pfs_text=$(__pfs_list_definitions)
  case $__pfs_text in ?*) "$__pfs" print -r -- __pfs_define "${(qq)__pfs_text}" ;; esac
}

# A function that has not been loaded yet is found through fpath. Every zsh has the two aliases that are left out.
__pfs_list_definitions() {
  __pfs_names=(${${(k)functions}:#__pfs_*})
  if (($#__pfs_names)); then
    "$__pfs" print -r -- "fpath=(${(j: :)${(@q)fpath}})"
    "$__pfs" functions -- $__pfs_names
  fi
  for __pfs_name __pfs_value in "${(@kv)aliases}"; do
    case $__pfs_name=$__pfs_value in run-help=man | which-command=whence) ;; *) __pfs_print_alias -r ;; esac
  done
  for __pfs_name __pfs_value in "${(@kv)galiases}"; do __pfs_print_alias -g; done
  for __pfs_name __pfs_value in "${(@kv)saliases}"; do __pfs_print_alias -s; done
}

__pfs_print_alias() {
  "$__pfs" print -r -- '"$__pfs" alias' "$1" -- "${(qq)__pfs_name}=${(qq)__pfs_value}"
}

__pfs_define() {
  "$__pfs" emulate -L zsh +o aliases
  "$__pfs" eval "$1"
}
