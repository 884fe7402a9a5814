// Mounts live in a namespace of their own, which ends with the test.

import fs from 'node:fs'
import path from 'node:path'
import { onTestFinished } from 'vitest'
import { must, nodePath, program, stage, start } from './child.ts'
import { dir, eventually } from './files.ts'

/** Runs `script` with `args` in a new mount namespace. Pass the result's `prefix` to run a program in there. */
export async function mounts(script, ...args) {
  const { child, output } = start([
    'unshare',
    '-m',
    'sh',
    '-ec',
    `${script}\necho ready; exec sleep 600`,
    'sh',
    ...args,
  ])
  await eventually(() => output.stdout.includes('ready') || child.exitCode !== null)
  if (child.exitCode !== null) throw new Error(output.stderr)
  return {
    prefix: ['nsenter', `--target=${child.pid}`, '--mount', `--wdns=${stage()}`],
    /** A path in there, as this process can reach it. */
    view: (inner) => `/proc/${child.pid}/root${inner}`,
  }
}

export const READ_ONLY = 'mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"'

/** Shows the directory `backing` at `point` through bindfs. */
export async function bindfs(backing, point, ...options) {
  const space = await mounts(':')
  const { child, done } = start(
    ['bindfs', '-f', '-o', 'attr_timeout=0,entry_timeout=0', ...options, backing, point],
    space,
  )
  onTestFinished(() => done.then(() => {}, child.kill()))
  await eventually(() => fs.readFileSync(`/proc/${child.pid}/mountinfo`, 'utf8').includes(point))
  return space
}

/** The path-based way that macOS takes. */
export const withoutProc = () => mounts('mount -t tmpfs none /proc')

const MARKER = '/.throwaway-root'

const ENTER = `root=$1; shift
mount -t tmpfs -o mode=755 none "$root"
while [ "$1" != -- ]; do
  if [ -L "$1" ]; then cp -P "$1" "$root$1"
  elif [ -d "$1" ]; then mkdir -p "$root$1"; mount --bind "$1" "$root$1"; mount -o remount,bind,ro "$root$1"; fi
  shift
done
shift
cd "$root"
mkdir -p etc proc dev root home/alice var/lib var/log data tmp usr/local/bin usr/share
chmod 1777 tmp
echo 'alice:x:1000:1000::/home/alice:/bin/sh' > etc/passwd
: > dev/null; mount --bind /dev/null dev/null
: > ".${MARKER}"
mount -t proc proc proc
exec chroot . env -C "$STAGE" HOME=/root TMPDIR=/tmp "$@"`

/** Runs `fn` as root in a root file system that is thrown away. Nothing that it can chmod belongs to this machine. */
export async function inThrowawayRoot(fn, ...args) {
  const prefix = path.resolve(nodePath(), '../..')
  const needed = ['/usr/bin', '/usr/sbin', '/usr/lib', '/usr/lib64', '/bin', '/sbin', '/lib', '/lib64', stage()]
  if (prefix !== '/usr' && !nodePath().startsWith(stage()))
    needed.push(path.join(prefix, 'bin'), path.join(prefix, 'lib'))
  const before = `if (!require('node:fs').existsSync('${MARKER}')) process.exit(99);`
  const argv = [
    'unshare',
    '-mpf',
    'sh',
    '-ec',
    ENTER,
    'sh',
    dir('root'),
    ...needed,
    '--',
    ...program(fn, args, { before }),
  ]
  const result = JSON.parse((await must(argv, { env: { STAGE: stage() } })).trim())
  if (result.message) throw new Error(result.message)
  return result.value
}
