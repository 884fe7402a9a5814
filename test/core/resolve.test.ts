import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { fileCalls, refusal } from '../rigs/calls.ts'
import { at, dir, failure, file, forms, link, listing, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('.. after a link means what it means to the kernel', async () => {
    link('l', dir('real/inner'))
    await api.writePrivateFile(`${at('l')}/../f`, 'x')
    expect(textOf(`${at('l')}/../f`)).toBe('x')
  })

  test('ERR_SYMLINK, also with a trailing slash or a missing target', async () => {
    const paths = [link('l', file('target')), link('dangling', at('nothing'))]
    const toDir = link('dl', dir('d'))
    const before = listing(at())
    for (const path of paths) {
      for (const call of fileCalls(api, path))
        expect(await failure(call)).toMatchObject(refusal('ERR_SYMLINK', path, 'followSymlinks'))
    }
    for (const call of [api.createPrivateDir, api.reconcileDir]) {
      expect(await failure(() => call(`${toDir}/`))).toMatchObject({ code: 'ERR_SYMLINK' })
    }
    expect([listing(at()), textOf(at('target'))]).toEqual([before, 'old'])
  })

  test('followSymlinks reaches the target and keeps the link', async () => {
    const options = { followSymlinks: true }
    link('second', file('target'))
    await api.writePrivateFile(link('first', 'second'), 'new', options)
    await api.writePrivateFile(link('dangling', 'sub/made'), 'made', options)
    expect([fs.readlinkSync(at('first')), textOf(at('target')), textOf(at('sub/made'))]).toEqual([
      'second',
      'new',
      'made',
    ])
    expect(at('target')).toBePrivate()
    expect(await failure(() => api.readPrivateFile(link('loop', 'loop'), options))).toMatchObject({
      code: 'ELOOP',
      path: at('loop'),
    })
  })
})

needs('linux')('a link to a name that is not UTF-8 is refused, not misread', async () => {
  const target = Buffer.concat([Buffer.from(at('caf')), Buffer.of(0xe9)])
  fs.mkdirSync(target)
  expect(await failure(() => pfs.writePrivateFile(`${link('l', target)}/f`, 'x'))).toMatchObject({
    code: 'ERR_INVALID_PATH',
  })
  expect(namesIn(at())).toHaveLength(2)
})
