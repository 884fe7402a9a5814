// Which rigs and programs this machine has.

import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'

export const which = (program) =>
  (process.env.PATH ?? '')
    .split(path.delimiter)
    .map((dir) => path.join(dir, program))
    .find((file) => fs.existsSync(file))

const linux = process.platform === 'linux'
const root = linux && process.getuid() === 0 && Boolean(which('setpriv'))

const SPECIAL = {
  posix: () => process.platform !== 'win32',
  linux: () => linux,
  root: () => root,
  mounts: () => root && spawnSync('unshare', ['-mpf', 'true']).status === 0,
  bindfs: () => root && Boolean(which('bindfs')) && fs.existsSync('/dev/fuse'),
}

export const NEED_ROOT = ['root', 'mounts', 'bindfs']
export const RIGS = [
  ...Object.keys(SPECIAL),
  'strace',
  'bwrap',
  'chromium',
  'zsh',
  'dash',
  'busybox',
  'sqlite3',
  'bsdtar',
  'git',
  'setfacl',
  'script',
  'perl',
  'python3',
  'lowntfs-3g',
  'mkfs.btrfs',
  'mkfs.ext4',
  'chromium-headless-shell',
]

/** Only the tests of other runtimes need this one, and the programs deno and wine. */
const hasWindowsNode = () => fs.existsSync(process.env.WINDOWS_NODE ?? '')

export const has = (rig) => (rig === 'windows-node' ? hasWindowsNode() : (SPECIAL[rig]?.() ?? Boolean(which(rig))))
