import fs from 'node:fs'
import { Readable } from 'node:stream'
import { expect } from 'vitest'
import { writePrivateFile } from '../../src/index.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, file, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('takes Node streams, web streams and async iterables, staged in a private sibling', async () => {
  const path = file('f')
  async function* pieces() {
    yield 'a'
    const [staged] = namesIn(at())
    expect(staged).toMatch(/^\.private-fs-\w+\.tmp$/)
    expect(at(staged)).toHaveMode(0o600)
    yield Buffer.from('b')
  }
  for (const data of [pieces(), Readable.from(['a', 'b']), new Response('ab').body]) {
    fs.writeFileSync(path, 'old')
    await writePrivateFile(path, data)
    expect([textOf(path), namesIn(at())]).toEqual(['ab', ['f']])
  }
})

test('with overwrite: false, exactly one of several racing processes wins each name', async () => {
  const racer = (id) =>
    runAs(
      ROOT,
      async ({ pfs, attempt }, root, id, when) => {
        await new Promise((resolve) => setTimeout(resolve, when - Date.now()))
        const codes = []
        for (let i = 0; i < 200; i++)
          codes.push(
            (await attempt(() => pfs.writePrivateFile(`${root}/d${i}/f`, id, { overwrite: false, fsync: false })))
              .code ?? id,
          )
        return codes
      },
      at(),
      id,
      Date.now() + 400,
    )
  const results = await Promise.all(['a', 'b', 'c'].map(racer))
  for (let i = 0; i < 200; i++) {
    expect(results.map((codes) => codes[i]).sort()).toEqual(['EEXIST', 'EEXIST', textOf(at(`d${i}/f`))])
    expect(namesIn(at(`d${i}`))).toEqual(['f'])
  }
})
