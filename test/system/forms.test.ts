import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { at, finishFile, forms, link, listing } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('the promise and Sync forms agree on any sequence of calls', async () => {
  const calls = {
    dir: (api, path, options) => api.createPrivateDir(path, options),
    reconcile: (api, path, options) => api.reconcileFile(path, options),
    write: (api, path, options) => api.writePrivateFile(path, 'w', options),
    claim: (api, path, options) => api.writePrivateFile(path, 'c', { ...options, overwrite: false }),
    append: async (api, path, options) => finishFile(await api.openPrivateFile(path, 'a', options), 'a'),
    read: (api, path, options) => api.readPrivateFile(path, options),
    loosen: (_, path) => fs.chmodSync(path, 0o775),
  }
  const step = fc.record({
    call: fc.constantFrom(...Object.values(calls)),
    name: fc.constantFrom('a', 'b', 'a/c', 'link'),
    policy: fc.constantFrom(
      ...[{}, { managed: true }, { container: true }, { homeMode: 0o701 }].map((options) => pfs.resolvePolicy(options)),
    ),
    secret: fc.boolean(),
    followSymlinks: fc.boolean(),
  })
  async function play(api, steps) {
    fs.rmSync(at('root'), { recursive: true, force: true })
    link('root/link', 'b')
    const results = []
    for (const { call, name, ...options } of steps) {
      results.push(
        await (async () => call(api, at('root', name), options))().catch(({ code, message }) => ({ code, message })),
      )
    }
    return [results, listing(at('root'))]
  }
  const [[, promise], [, sync]] = forms(pfs)
  await fc.assert(
    fc.asyncProperty(
      fc.array(step, { minLength: 4 }),
      async (steps) => expect(await play(sync, steps)).toEqual(await play(promise, steps)) && true,
    ),
    { seed: 3, numRuns: 60 },
  )
})
