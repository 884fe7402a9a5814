import { pathToFileURL } from 'node:url'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { fileCalls } from '../rigs/calls.ts'
import { ROOT, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, forms, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test("a changed copy of a policy's modes widens nothing", async () => {
    const policy = { ...pfs.resolvePolicy(), fileMode: 0o666, dirMode: 0o777 }
    await withUmask(0, () => api.writePrivateFile(at('d/f'), 'x', { policy }))
    expect(at('d')).toBePrivateTree()
    for (const changed of [{ homeMode: 0o777 }, { managed: 'false' }]) {
      const call = () => api.createPrivateDir(at('e'), { policy: { ...policy, ...changed } })
      expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_POLICY' })
    }
  })

  test('a URL, a relative path and a trailing slash are the same path', async () => {
    const cwd = process.cwd()
    process.chdir(at())
    try {
      for (const path of [
        pathToFileURL(at('a b')),
        pathToFileURL(at('a b')).href,
        'a b',
        './a b/',
        `${at()}//x/../a b/.`,
      ]) {
        expect((await api.createPrivateDir(path)).path).toBe(at('a b'))
      }
    } finally {
      process.chdir(cwd)
    }
    expect(namesIn(at())).toEqual(['a b'])
  })

  test('ERR_INVALID_PATH for what is not a path', async () => {
    for (const path of ['', ' ', `${at()}/a\0b`, undefined, 5, `${at()}/\udce9`, new URL('http://localhost/x')]) {
      for (const call of [...fileCalls(api, path), () => api.createPrivateDir(path)]) {
        expect(await failure(call)).toMatchObject({
          code: 'ERR_INVALID_PATH',
          message: expect.stringMatching('not a path'),
        })
      }
    }
  })

  test('ERR_INVALID_ARGUMENT loses nothing and shows no data', async () => {
    const path = file('f')
    for (const call of [
      () => api.openPrivateFile(path),
      () => api.openPrivateFile(path, 'rw'),
      () => api.writePrivateFile(path, { token: 'hunter2' }),
      () => api.writePrivateFile(path, undefined),
      () => api.writePrivateFile(path, 'x', { overwrite: 'false' }),
      () => api.writePrivateFile(path, 'x', { flag: 'a' }),
      () => api.readPrivateFile(path, 'klingon'),
      () => api.writePrivateFile(path, 'x', { encoding: 'klingon' }),
      () => api.readPrivateFile(path, { maxBytes: Number.NaN }),
    ]) {
      expect(await failure(call)).toMatchObject({
        code: 'ERR_INVALID_ARGUMENT',
        message: expect.not.stringMatching('hunter2'),
      })
    }
    expect([textOf(path), namesIn(at())]).toEqual(['old', ['f']])
  })
})

test('a deleted working directory is an error, not a hang', async () => {
  const result = await tryAs(
    ROOT,
    ({ pfs, fs }, gone) => {
      process.chdir(gone)
      fs.rmdirSync(gone)
      return pfs.createPrivateDir('a/b')
    },
    dir('gone'),
  )
  expect(result.code).toBe('ENOENT')
})
