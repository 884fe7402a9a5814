#!/bin/sh
# unshare -mpf throwaway-root.sh ROOT PATH... -- COMMAND...
# Runs COMMAND in a root file system that is thrown away, with each PATH of this machine bound into it read-only.
set -eu
[ $$ = 1 ] || { echo 'Run this under unshare -mpf.' >&2; exit 1; }
root=$1
shift
mount -t tmpfs -o mode=755 none "$root"
for path in /usr/bin /usr/sbin /usr/lib /usr/lib64 /etc/alternatives /bin /sbin /lib /lib64 "$@"; do
  [ "$path" != -- ] || break
  if [ -L "$path" ]; then
    cp -P "$path" "$root$path"
  elif [ -d "$path" ] && [ ! -e "$root$path" ]; then
    mkdir -p "$root$path"
    mount --bind "$path" "$root$path"
    mount -o remount,bind,ro "$root$path"
  fi
done
while [ "$1" != -- ]; do shift; done
shift

cd "$root"
mkdir -p etc proc dev root home/alice var/lib var/log data tmp usr/local/bin usr/share
chmod 1777 tmp
echo 'alice:x:1000:1000::/home/alice:/bin/sh' >etc/passwd
echo '127.0.0.1 localhost' >etc/hosts
mknod -m 666 dev/null c 1 3
ln -s /proc/self/fd dev/fd
: >.throwaway-root
mount -t proc proc proc
exec chroot . env HOME=/root TMPDIR=/tmp "$@"
