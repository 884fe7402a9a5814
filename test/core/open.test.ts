import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { withoutChmod } from '../../src/testing/index.ts'
import { fileCalls, refusal } from '../rigs/calls.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, forms, listing, textOf } from '../rigs/files.ts'
import { lease } from '../rigs/lease.ts'
import { needs } from '../rigs/needs.ts'
import { ROUTES, takeRoute } from '../rigs/routes.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('narrows an old log before it holds a byte, and an open descriptor keeps working', async () => {
    const log = file('app.log')
    const earlier = fs.openSync(log, 'a')
    const opened = await api.openPrivateFile(log, 'a')
    expect(log).toHaveMode(0o600)
    await finishFile(opened, ' new')
    await finishFile(earlier, ' earlier')
    expect(textOf(log)).toBe('old new earlier')
  })

  test("each of Node's flags does what it does in Node", async () => {
    for (const flags of ['r', 'rs', 'r+', 'rs+', 'w', 'wx', 'w+', 'wx+', 'a', 'ax', 'a+', 'ax+', 'as', 'as+']) {
      for (const exists of [true, false]) {
        async function effect(name, open) {
          const path = exists ? file(name, 0o600) : at(name)
          try {
            const opened = await open(path, flags)
            await finishFile(opened, 'N').catch(() => opened.close?.())
            return textOf(path)
          } catch (error) {
            return error.code
          }
        }
        expect(await effect(`ours${flags}${exists}`, api.openPrivateFile)).toBe(
          await effect(`node${flags}${exists}`, fs.openSync),
        )
      }
    }
  })

  test('ERR_WRONG_TYPE, with no hang and no chmod', async () => {
    execFileSync('mkfifo', ['-m', '666', at('fifo')])
    const paths = [at('fifo'), dir('d')]
    const regular = file('f')
    const before = listing(at())
    for (const path of paths) {
      for (const call of fileCalls(api, path))
        expect(await failure(call)).toMatchObject(refusal('ERR_WRONG_TYPE', path, 'another path'))
    }
    expect(await failure(() => api.createPrivateDir(regular))).toMatchObject(
      refusal('ERR_WRONG_TYPE', regular, 'not a directory'),
    )
    expect(listing(at())).toEqual(before)
  })

  test('ERR_CANNOT_PROTECT comes before the truncation', async () => {
    const path = file('f')
    const policy = pfs.resolvePolicy({ app: 'acme' })
    const error = await withoutChmod(() => failure(() => api.openPrivateFile(path, 'w', { policy })))
    expect(error).toMatchObject(refusal('ERR_CANNOT_PROTECT', path, '0644.*ACME_SKIP_CHMOD=1'))
    expect(textOf(path)).toBe('old')
  })
})

test('callers that race to create one file all succeed', async () => {
  const handles = await Promise.all(Array.from({ length: 50 }, () => pfs.openPrivateFile(at('a/b/log'), 'a')))
  await Promise.all(handles.map((handle) => handle.write('x').then(() => handle.close())))
  expect(textOf(at('a/b/log'))).toHaveLength(50)
  expect(at('a')).toBePrivateTree()
})

for (const route of ROUTES) {
  needs('linux', 'perl')(`an open ${route} waits for a file server's lease`, async () => {
    takeRoute(route)
    const path = file('f')
    const server = await lease(path)
    const reading = runAs(ROOT, ({ pfs }, path) => pfs.readPrivateFileSync(path, { encoding: 'utf8' }), path)
    await server.asked()
    server.giveBack()
    expect(await reading).toBe('old')
  })
}
