import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { at, dir, failure, ownerOf } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('the directory is dir, else ACME_HOME, else ~/.acme', async () => {
  const { HOME } = process.env
  const where = async (value, dir = undefined) => (await open({ dir, env: { ACME_HOME: value } })).dir
  expect(await where(at('env'), at('option'))).toBe(at('option'))
  expect(await where(` ${at('env')}/\r`)).toBe(at('env'))
  expect(await where('~/state')).toBe(`${HOME}/state`)
  expect(await where(' ')).toBe(`${HOME}/.acme`)
  for (const value of ['~bob/x', '"/srv/acme"', '$HOME/.acme'])
    expect(await failure(() => where(value))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(await failure(() => pfs.openHome({ dir: at('x') }))).toMatchObject({ code: 'ERR_INVALID_POLICY' })
})

needs('root')(
  "root creates a home under an account's own home directory for that account, and elsewhere for itself",
  async () => {
    const HOME = dir('alice', 0o755, 1000, 50)
    const home = await open({ dir: undefined, env: { HOME, ACME_HOME: '~/.config/acme' } })
    expect([`${HOME}/.config`, home.dir, home.path('logs')].map(ownerOf)).toEqual(Array(3).fill('1000:50'))
    expect(ownerOf((await open({ dir: `${dir('web', 0o755, 33)}/acme` })).dir)).toBe('0:0')
  },
)
