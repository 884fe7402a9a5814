import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { failure, namesIn } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('mistakes that would leak are refused', async () => {
  for (const options of [{ secret: ['token'] }, { policy: pfs.resolvePolicy() }, { secrets: 'token' }]) {
    expect(await failure(() => open(options))).toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  }
  expect(await failure(() => open({ files: ['*.pem'] }))).toMatchObject({
    message: expect.stringMatching('no wildcards'),
  })
  const home = await open()
  expect(await failure(() => home.readFile('config.json', { policy: home.policy }))).toMatchObject({
    code: 'ERR_INVALID_ARGUMENT',
  })
  expect(await failure(() => home.sqlite('file:chat.db'))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect([await home.sqlite(':memory:'), namesIn(home.dir)]).toEqual([':memory:', ['logs', 'sessions']])
})
