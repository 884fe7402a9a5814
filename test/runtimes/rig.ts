import fs from 'node:fs'
import path from 'node:path'
import { expect, inject } from 'vitest'
import { exec } from '../rigs/child.ts'
import { at, dir, link } from '../rigs/files.ts'

export const tool = (name) => path.resolve('test/runtimes/node_modules/.bin', name)
export const installed = (name) => path.resolve('test/runtimes/node_modules', name)

/** A project of this test's own that has the packed package, the smoke program and these other packages. */
export function project(...packages) {
  fs.cpSync(inject('app'), at('app'), { recursive: true, verbatimSymlinks: true })
  for (const name of packages) link(`app/node_modules/${name}`, installed(name))
  return { cwd: at('app'), env: { NO_COLOR: '1', VITEST: undefined } }
}

/** Runs the smoke program in a directory that is the account's. The link is made here, as not every runtime may. */
export async function smoke(argv, { owner = undefined, seenAs = at('smoke'), lacks = '', ...options } = {}) {
  for (const name of ['smoke', 'smoke/given', 'smoke/given/target']) dir(name, 0o755, owner)
  link('smoke/given/link', 'target', owner)
  const env = { ...options.env, SMOKE_DIR: seenAs, SMOKE_LACKS: lacks }
  const { status, stdout, stderr } = await exec(argv, { ...options, env })
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'done\n' })
}
