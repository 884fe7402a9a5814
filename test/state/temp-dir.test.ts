import fs from 'node:fs'
import path from 'node:path'
import { expect } from 'vitest'
import { createPrivateTempDir, openHome, resolvePolicy } from '../../src/index.ts'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { at, failure, file, modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { rows } from '../rigs/table.ts'

const test = needs()

test('it is 0700 from creation under every policy, and goes with all that is in it', async () => {
  for (const { options } of Object.values(rows(0))) {
    const temp = await withUmask(0, () => withoutChmod(() => createPrivateTempDir({ policy: resolvePolicy(options) })))
    expect({ mode: modeOf(temp.path), in: path.dirname(temp.path) }).toEqual({ mode: 0o700, in: process.env.TMPDIR })
    fs.writeFileSync(`${temp.path}/f`, 'x')
    await temp[Symbol.asyncDispose]()
    await temp.remove()
  }
  expect(namesIn(process.env.TMPDIR)).toEqual([])
})

test("a home's lies in the home, and stays out of its export as its locks do", async () => {
  const home = await openHome({ app: 'acme', dir: at('h') })
  const [temp, lock] = [await home.tempDir(), await home.lock('instance')]
  fs.writeFileSync(`${temp.path}/key`, 'x')
  const { entries, skipped } = await home.exportArchive({ output: at('out.tgz') })
  expect({ entries, in: path.dirname(temp.path), skipped: skipped.map(({ reason }) => reason) }).toEqual({
    entries: 1,
    in: at('h'),
    skipped: ['staged', 'staged'],
  })
  await Promise.all([temp.remove(), lock.release()])
  expect(namesIn(at('h'))).toEqual([])
})

test('a parent that is a file is an error', async () => {
  expect(await failure(() => createPrivateTempDir({ dir: file('f') }))).toMatchObject({ code: 'ENOTDIR' })
})

needs('root')('root removes one that it has given to another account', async () => {
  const temp = await createPrivateTempDir()
  fs.writeFileSync(`${temp.path}/f`, 'x')
  fs.chownSync(temp.path, 1001, 1001)
  await temp.remove()
  expect(namesIn(process.env.TMPDIR)).toEqual([])
})
