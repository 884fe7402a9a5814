// The layout of the repository. A lint rule that keeps the layers apart would pass unnoticed if it matched nothing.

import fs from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'
import { exec } from './rigs/child.ts'
import { at, file } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'

const BREACHES = {
  'adapters/inside.ts': "export { check } from '../core/check.js'",
  'home/imports.ts': "export { statSync } from 'node:fs'",
  'core/promises.ts': "export { stat } from 'node:fs/promises'",
  'tree/loads.ts': "export const fs = process.getBuiltinModule('node:fs')",
  'core/upward.ts': "export { walk } from '../tree/walk.js'",
  'sys/upward.ts': "export { decideMode } from '../policy/mode.js'",
  'text.ts': "export { resolve } from './core/index.js'",
  'cli/flag.ts': 'export const shared = (rule) => rule.policy.managed',
  'core/flag.ts': 'export const lax = ({ skipChmod }) => skipChmod',
}
const ALLOWED = {
  'adapters/gate.ts': "export { resolve } from '../core/index.js'",
  'core/types.ts': "export type { Stats } from 'node:fs'",
  'sys/loads.ts': "export const fs = process.getBuiltinModule('node:fs')",
  'policy/flag.ts': 'export const shared = (rule) => rule.policy.managed',
}

needs()('Biome refuses a way round the core, sys or the policy', async () => {
  for (const name of ['biome.json', '.gitignore', '.ci']) fs.cpSync(name, at(name), { recursive: true })
  for (const [name, text] of Object.entries({ ...BREACHES, ...ALLOWED })) file(`src/${name}`, 0o644, { text })
  const biome = path.resolve('node_modules/@biomejs/biome/bin/biome')
  const { stdout } = await exec([process.execPath, biome, 'lint', '--reporter=github', 'src'], { cwd: at() })
  const refused = new Set(stdout.match(/(?<=^::error .*file=[^,]*src\/)[^,]+/gm))
  expect([...refused].sort()).toEqual(Object.keys(BREACHES).sort())
})

test('each test file is named after a source file, unless it tests the library as a whole', () => {
  const whole = /^(system[\\/].*|docs|layers|package)\.test\.ts$/
  const tests = fs.readdirSync('test', { recursive: true }).filter((name) => name.endsWith('.test.ts'))
  const mirrored = tests.filter((name) => !whole.test(name) && !name.includes('node_modules'))
  expect(mirrored).not.toEqual([])
  expect(mirrored.filter((name) => !fs.existsSync(path.join('src', name.replace(/\.test\.ts$/, '.ts'))))).toEqual([])
})
