import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { refusal } from '../rigs/calls.ts'
import { dir, failure, forms } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('ERR_PROTECTED_PATH for a sticky directory, a home and the temp directory', async () => {
    fs.mkdirSync(`${process.env.HOME}/.config`)
    for (const path of [dir('sticky', 0o1777), process.env.HOME, `${process.env.HOME}/.config`, process.env.TMPDIR]) {
      expect(await failure(() => api.createPrivateDir(path))).toMatchObject(
        refusal('ERR_PROTECTED_PATH', path, 'only this app'),
      )
      expect(path).not.toBePrivate()
    }
  })
})
