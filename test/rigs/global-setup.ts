// Installs the built package where every account can read it, for the tests that run it in other processes.

import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { has, RIGS } from './rigs.ts'

const PACKAGES = ['tar', 'libsql', '@libsql', '@neon-rs', 'detect-libc']

export default function setup(project) {
  const missing = RIGS.filter((rig) => !has(rig))
  if (missing.length > 0) console.warn(`\nTests that need these rigs are skipped: ${missing.join(', ')}\n`)

  process.umask(0o022)
  const stage = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pfs-stage-')))
  const copy = (from, to) => fs.cpSync(from, path.join(stage, 'node_modules', to), { recursive: true })
  for (const name of ['dist', 'package.json']) copy(name, `private-fs/${name}`)
  for (const name of PACKAGES) copy(`node_modules/${name}`, name)
  let node = process.execPath
  if (has('posix')) spawnSync('chmod', ['-R', 'a+rX', stage])
  if (has('root') && spawnSync(node, ['-v'], { uid: 1000, gid: 1000, cwd: stage }).status !== 0) {
    node = path.join(stage, 'node')
    fs.copyFileSync(process.execPath, node)
  }
  project.provide('stage', stage)
  project.provide('node', node)
  return () => fs.rmSync(stage, { recursive: true, force: true })
}
