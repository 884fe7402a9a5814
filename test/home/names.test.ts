import { expect } from 'vitest'
import { at, dir, failure, file, link, namesIn } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('a name that leaves the home is refused', async () => {
  const home = await open()
  expect([home.path(), home.path('a', '../b/'), home.path(at('h/c')), home.path('..d')]).toEqual([
    at('h'),
    at('h/b'),
    at('h/c'),
    at('h/..d'),
  ])
  for (const name of ['..', '../x', 'a/../../x', '/etc/passwd', at('h2'), '', 'a\0']) {
    for (const call of [
      () => home.path(name),
      () => home.writeFile(name, 'x'),
      () => open({ dir: at('new'), dirs: [name] }),
    ]) {
      expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_PATH' })
    }
  }
  expect(await failure(() => home.mediaCache('../logs'))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(namesIn(at())).toEqual(['h'])
})

test('only declared names may be links', async () => {
  link('h/logs', dir('disk'))
  link('h/other', file('target'))
  const home = await open()
  await home.writeFile('logs/a', 'x')
  expect(at('disk')).toBePrivateTree()
  expect(await failure(() => home.readFile('other'))).toMatchObject({ code: 'ERR_SYMLINK' })
})
