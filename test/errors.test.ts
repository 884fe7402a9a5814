import { describe, expect } from 'vitest'
import * as pfs from '../src/index.ts'
import { at, dir, failure, file, forms, namesIn } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test("an ordinary failure keeps Node's code and the caller's path", async () => {
    file('f')
    for (const [call, code, path] of [
      [api.readPrivateFile, 'ENOENT', at('no/such')],
      [(path) => api.openPrivateFile(path, 'r+'), 'ENOENT', at('no/such')],
      [(path) => api.writePrivateFile(path, 'x', { overwrite: false }), 'EEXIST', at('f')],
      [(path) => api.writePrivateFile(path, 'x'), 'ENOTDIR', at('f/g/h')],
      [api.createPrivateDir, 'ENAMETOOLONG', at('x'.repeat(300))],
    ]) {
      const error = await failure(() => call(path))
      expect(error).toMatchObject({ code, path, message: expect.stringContaining(path) })
      expect(error.stack).not.toMatch('/proc/self')
    }
    expect(namesIn(at())).toEqual(['f'])
  })

  test('a message shows control characters as text', async () => {
    const { message } = await failure(() => api.readPrivateFile(dir('a\x1b[2J\n$(id)')))
    expect(message).toContain(String.raw`/a\x1b[2J\x0a$(id)'`)
  })
})
