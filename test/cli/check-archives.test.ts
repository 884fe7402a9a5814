import { expect } from 'vitest'
import { cli } from '../rigs/cli.ts'
import { file } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('check-archives prints names and never contents', async () => {
  expect((await cli(['check-archives'])).status).toBe(0)
  file('a/\x1bx.TGZ', 0o644, { text: 'hunter2' })
  expect(await cli(['check-archives', '.'])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^a\/\\x1bx.TGZ\n\n1 archive found\.[^2]*$/),
  })
  expect(JSON.parse((await cli(['check-archives', '--json'])).stdout)).toEqual(['a/\x1bx.TGZ'])
})
