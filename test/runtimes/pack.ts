// Packs the package once, and installs it in a project that every account can read.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'

export default function setup(project) {
  const app = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pfs-app-')))
  const npm = (args, cwd) => execFileSync('npm', [...args, '--silent'], { cwd, encoding: 'utf8' }).trim()
  const packed = path.join(app, npm(['pack', '--ignore-scripts', '--pack-destination', app], '.').split('\n').at(-1))
  fs.writeFileSync(path.join(app, 'package.json'), '{ "private": true }')
  npm(['install', '--prefer-offline', packed], app)
  fs.copyFileSync('test/runtimes/smoke.mjs', path.join(app, 'smoke.mjs'))
  execFileSync('chmod', ['-R', 'a+rX', app])
  project.provide('app', app)
  project.provide('packed', packed)
  project.provide('registry', npm(['config', 'get', 'registry'], '.'))
  return () => fs.rmSync(app, { recursive: true, force: true })
}
