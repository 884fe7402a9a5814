import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { at, file, link, modeOf } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('a repair narrows declared secrets where the policy leaves other files', async () => {
  const home = await open({ container: true })
  const files = [file('h/auth.json'), file('h/other')]
  await home.reconcile()
  expect(files.map(modeOf)).toEqual([0o600, 0o644])
})

test('an audit and a repair reach the target of a linked secret', async () => {
  link('h/auth.json', file('dotfiles/auth.json'))
  const home = await open()
  fs.chmodSync(at('dotfiles/auth.json'), 0o644)
  expect(await home.audit()).toMatchObject({ ok: false, findings: [{ path: at('h/auth.json'), mode: 0o644 }] })
  expect((await home.audit()).findings[0].remedy).toBeUndefined()
  link('h/.env', at('fifo'))
  execFileSync('mkfifo', ['-m', '666', at('fifo')])
  expect(await home.reconcile()).toMatchObject({ ok: true, total: 0, changed: 1 })
  expect(at('dotfiles/auth.json')).toHaveMode(0o600)
})
