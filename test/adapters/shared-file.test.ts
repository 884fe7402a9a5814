import fs from 'node:fs'
import { expect } from 'vitest'
import { writeSharedFile } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { at, dir, eventually, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('writeSharedFile keeps the mode, follows links, leaves a new file to the umask and its options alone', async () => {
  const options = Object.freeze({ encoding: 'hex' })
  await withUmask(0o077, () => writeSharedFile(link('l', file('kept', 0o464)), '6869', options))
  await withUmask(0o002, () => writeSharedFile(link('dangling', 'new'), Buffer.from('x'), options))
  expect([textOf(at('kept')), namesIn(at())]).toEqual(['hi', ['dangling', 'kept', 'l', 'new']])
  expect(at('kept')).toHaveMode(0o464)
  expect(at('new')).toHaveMode(0o664)
  expect(await failure(() => writeSharedFile(at('no/such'), 'x'))).toMatchObject({
    code: 'ENOENT',
    path: at('no/such'),
  })
  expect(await failure(() => writeSharedFile(dir('d'), 'x'))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
})

needs('linux')("writeSharedFile stages under a name that can't be predicted, at any umask", async () => {
  const path = file('f')
  const names = []
  for (const umask of [0o022, 0o277]) {
    const watcher = fs.watch(at(), (_, name) => names.push(name))
    await withUmask(umask, () => writeSharedFile(path, `${umask}`))
    await eventually(() => names.includes('f'))
    watcher.close()
    expect(names.splice(0).filter((name) => !/^(f|\.private-fs-\w+_[\da-f]{16}\.tmp(\.\d+)?)$/.test(name))).toEqual([])
    expect([textOf(path), modeOf(path)]).toEqual([`${umask}`, 0o644])
  }
})
