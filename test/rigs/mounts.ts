// Mounts live in a namespace of their own, which ends with the test.

import fs from 'node:fs'
import path from 'node:path'
import { onTestFinished } from 'vitest'
import { must, nodePath, runAs, stage, start } from './child.ts'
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
export const bindfs = async (...args) => bindfsIn(await mounts(':'), ...args)

/** The same, in a namespace that has other mounts. */
export const bindfsIn = (space, backing, point, ...options) =>
  fuse(space, point, ['bindfs', '-f', '-o', 'attr_timeout=0,entry_timeout=0', ...options, backing, point])

/** A file system at `point` that ignores letter case. */
export async function caseless(point) {
  await must(['sh', '-ec', 'truncate -s 16M "$1"; mkntfs -FQ "$1"', 'sh', `${point}.img`])
  return fuse(await mounts(':'), point, ['lowntfs-3g', '-o', 'no_detach,ignore_case', `${point}.img`, point])
}

async function fuse(space, point, server) {
  const { child, done } = start(server, space)
  onTestFinished(() => done.then(() => {}, child.kill()))
  await eventually(() => fs.readFileSync(`/proc/${child.pid}/mountinfo`, 'utf8').includes(point))
  return space
}

/** The path-based way that macOS takes. Some builds of Node find their own libraries through /proc/self/exe. */
export const withoutProc = () =>
  mounts('mount -t tmpfs none /proc; mkdir /proc/self; ln -s "$1" /proc/self/exe', nodePath())

/** Runs `fn` as root in a root file system that is thrown away. Nothing that it can chmod belongs to this machine. */
export async function inThrowawayRoot(fn, ...args) {
  const node = nodePath().startsWith(stage())
    ? []
    : ['bin', 'lib'].map((name) => path.resolve(nodePath(), '../..', name))
  const prefix = [
    'unshare',
    '-mpf',
    path.resolve('test/rigs/throwaway-root.sh'),
    dir('root'),
    stage(),
    ...node,
    '--',
    'env',
    '-C',
    stage(),
  ]
  return runAs(
    { prefix, before: "if (!require('node:fs').existsSync('/.throwaway-root')) process.exit(99);" },
    fn,
    ...args,
  )
}

/** A new file system on an image file, mounted at `point`. `mkfs` is the command that makes it. */
export const imageAt = (point, mkfs) =>
  mounts(`truncate -s 256M "$1.img"; ${mkfs} -q "$1.img" >/dev/null; mount -o loop "$1.img" "$1"`, point)
