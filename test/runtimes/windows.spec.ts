// Real Windows Node, under wine. Wine has no links and shows nothing true about ACLs.

import fs from 'node:fs'
import { expect, inject, onTestFinished } from 'vitest'
import { exec, must } from '../rigs/child.ts'
import { at, dir, file, link, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

needs('wine', 'windows-node')('Windows Node runs the smoke program, its own cases and the command', async () => {
  const env = {
    WINEPREFIX: dir('wine'),
    WINEDLLOVERRIDES: 'mscoree,mshtml=',
    WINEDEBUG: '-all',
    SMOKE_DIR: 'C:\\smoke',
    NODE_EXTRA_CA_CERTS: undefined,
  }
  // Wine's server outlives its programs, and a pipe gives them EBADF, so their output goes to a file.
  const wine = async (args, cwd = at()) => {
    const { status } = await exec(['sh', '-c', 'exec wine "$@" >"$0" 2>&1 </dev/null', at('output'), ...args], {
      env,
      cwd,
    })
    return { status, output: textOf(at('output')) }
  }
  onTestFinished(() => exec(['wineserver', '-k'], { env }))
  await wine(['winecfg', '-v', 'win10'])
  // Without this, a path that has no drive would reach the machine's own root.
  fs.rmSync(at('wine/dosdevices/z:'))
  link('wine/dosdevices/d:', dir('drive'))
  const c = (name) => `wine/drive_c/${name}`
  fs.cpSync(inject('app'), at(c('app')), { recursive: true, verbatimSymlinks: true })
  fs.copyFileSync(process.env.WINDOWS_NODE, at(c('app/node.exe')))
  fs.copyFileSync('test/runtimes/windows.mjs', at(c('app/windows.mjs')))
  const node = (...args) => wine(['C:\\app\\node.exe', ...args], at(c('app')))

  dir(c('smoke'))
  expect(await node('smoke.mjs')).toEqual({ status: 0, output: 'done\n' })

  for (const [i, name] of ['aux.txt', 'ab:c', 'a.', 'a /b'].entries()) {
    file(`source${i}/top/${name}`)
    await must(['tar', '-czf', `${dir(c('archives'))}/${i}.tgz`, '-C', at(`source${i}`), 'top'])
  }
  const { status, output } = await node('windows.mjs')
  expect(status, output).toBe(0)
  expect(JSON.parse(output)).toEqual({
    inProfile: [],
    outside: ['unverified'],
    written: ['a', 'b', 'c', 'd', 'e', 'f'],
    secrets: ['TOKEN.JSON'],
    restored: ['Notes', 'Notes\\a.txt'],
    names: ['ERR_INVALID_PATH'],
    imports: ['ERR_INVALID_PATH'],
    exits: [0, 0],
    count: 20,
  })

  const audit = await node('node_modules\\private-fs\\dist\\cli.js', 'audit', '--app', 'acme')
  expect(audit).toEqual({ status: 1, output: expect.stringMatching(/not checked/i) })
  expect(audit.output).not.toMatch(/exposed|NOT PRIVATE/i)
})
