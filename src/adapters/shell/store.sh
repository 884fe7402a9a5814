# shellcheck shell=sh disable=SC2174,SC3013,SC3065,SC3067
#
# Reads and writes a snapshot's files, in a fresh /bin/sh with an empty environment.
#
# The flags are o if the directory is ours to close and remove, c if we may create it, and s if modes don't work there.

dir=$1 shown=$2 flags=$3 home=$4 dialect=$5 verb=$6 cwd=${7-}
name=./private-fs-shell temp=
PATH=/usr/bin:/bin:/run/current-system/sw/bin
export PATH
umask 077

fail() {
  test -z "$temp" || rm -f "$temp" 2>/dev/null
  printf 'private-fs: the shell snapshot %s %s\n' "$shown" "$1" >&3
  exit 1
}

flag() { case $flags in *$1*) ;; *) return 1 ;; esac }
exists() { test -e "$dir" || test -L "$dir"; }
mine() { test -f "$1" && test ! -L "$1" && test -O "$1"; }
own() { flag o && test ! -k . && test ! . -ef "$home"; }

# A snapshot that has been disposed of stays gone, also for a command that was still running.
ended() { ! flag c && ! exists; }

# The first line of the listing is the directory's. It is safe if only we can write it, or if it is sticky.
closed() {
  listing=$(ls -dn . "$@" 2>/dev/null) || fail 'could not be checked, since ls failed.'
  case $listing in d????????[tT]* | d????-??-*) ;; *) return 1 ;; esac
}

# The directory is checked from the inside, so that a swap afterwards does not matter.
enter() {
  { cd -P -- "$dir" 2>/dev/null && test -O . && test ! -L "$dir" && test . -ef "$dir"; } || {
    test "$verb" != load && ended && exit
    fail 'is not a directory of yours, so it is not used. Remove it or choose another.'
  }
  set --
  for file in "$name.vars" "$name.cwd"; do ! mine "$file" || set -- "$@" "$file"; done
  closed "$@" || flag s || { own && test "$PWD" = "$dir" && chmod go-rwx . && closed "$@"; } ||
    fail 'can be written by other accounts, so it is not used. Choose a directory of its own.'
}

# A file comes from mktemp, because a default ACL overrides the umask.
put() {
  if test -L "$1" || test -d "$1"; then rm -f "$1" || return; fi
  temp=$(mktemp "$name.XXXXXXXXXX") && printf '%s\n' "$2" >"$temp" && mv -f "$temp" "$1"
} 2>/dev/null

# The text is cut short if the shell that sends it is killed.
receive() {
  text=$(cat) || fail 'could not be saved, since cat failed.'
  case $text in *'# end') ;; *) fail 'could not be taken.' ;; esac
  exists || ! flag c || mkdir -p -m 700 -- "$dir" 2>/dev/null || exists || fail 'could not be created.'
  enter
}

unsaved() { ended || fail 'could not be saved. Is the disk full?'; }

case $verb in
load)
  ended && fail 'has ended, so the command runs without it.'
  exists || exit 0
  enter
  # A file that is missing or open gets replaced, even if the command changes nothing.
  case $listing in *'
-rw-------'*'
-rw-------'*) ;; *) echo __pfs_stale=yes ;; esac
  set --
  for file in "$name.vars" "$name.$dialect"; do ! mine "$file" || set -- "$@" "$file"; done
  test $# = 0 || cat "$@" || fail 'could not be read.'
  ;;
cwd)
  exists || exit 0
  enter
  mine "$name.cwd" && cat "$name.cwd" && echo .
  ;;
save)
  receive
  { put "$name.vars" "$text" && put "$name.cwd" "$cwd"; } || unsaved
  ;;
define)
  receive
  case $text in '# end') rm -f "$name.$dialect" ;; *) put "$name.$dialect" "$text" ;; esac || unsaved
  ;;
remove)
  exists || exit 0
  enter
  rm -f "$name.vars" "$name.cwd" "$name.bash" "$name.zsh" "$name".?????????? || fail 'could not be removed.'
  ! own || { cd / && rmdir -- "$dir" 2>/dev/null; } || true
  ;;
esac
