import { expect } from 'vitest'
import { findArchives } from '../../src/index.ts'
import { at, file, link } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('findArchives lists archive names in any case, outside .git and node_modules', async () => {
  for (const name of [
    'b.TGZ',
    'a/x.Tar.Gz',
    'dir.tgz/inner',
    '.git/x.tgz',
    'a/node_modules/x.tgz',
    'x.tar',
    'x.gz',
    'x.tgz.txt',
  ])
    file(name)
  link('link', 'a')
  expect(await findArchives(at())).toEqual(['a/x.Tar.Gz', 'b.TGZ', 'dir.tgz'])
})
