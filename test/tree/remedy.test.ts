import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import { auditTree, resolvePolicy } from '../../src/index.ts'
import { exec } from '../rigs/child.ts'
import { at, dir, file, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

needs('root')('once the remedies have been run, nothing that had one is found again', async () => {
  const entry = fc.record({
    type: fc.constantFrom('file', 'dir', 'hard link', 'leftover'),
    mode: fc.constantFrom(0o700, 0o755, 0o770, 0o777, 0o2775, 0o701),
    uid: fc.constantFrom(0, 1000, 1001),
  })
  const carveOut = fc.constantFrom({}, { homeMode: 0o701 }, { managed: true }, { container: true }, { skipChmod: true })
  let followed = 0
  async function holds(entries, options) {
    fs.rmSync(at('t'), { recursive: true, force: true })
    dir('t/in', 0o700, 1000)
    for (const [i, { type, mode, uid }] of entries.entries()) {
      const name = type === 'leftover' ? `t/in/.private-fs-${i}.tmp` : `t/in/${i}`
      const path =
        type === 'dir'
          ? dir(name, mode, uid)
          : file(name, type === 'leftover' ? 0o600 : mode, { uid: type === 'leftover' ? 1000 : uid })
      if (type === 'leftover') fs.utimesSync(path, 0, 0)
      if (type === 'hard link') fs.linkSync(path, at(`t/${i}`))
    }
    const audit = () =>
      auditTree(at('t/in'), { policy: resolvePolicy({ ...options, owner: { uid: 1000, gid: 1000 } }) })
    const curable = (await audit()).findings.filter(({ remedy }) => remedy)
    execFileSync('sh', ['-ec', curable.map(({ remedy }) => remedy).join('\n')])
    followed += curable.length
    const again = (await audit()).findings.filter(({ path }) => curable.some((each) => each.path === path))
    expect(again.map(({ message }) => message)).toEqual([])
  }
  await fc.assert(fc.asyncProperty(fc.array(entry, { minLength: 3 }), carveOut, holds), { seed: 12, numRuns: 40 })
  expect(followed).toBeGreaterThan(40)
})

needs('dash')("a remedy is never a command of the name, even in a shell that lacks $''", async () => {
  file("t/a';touch pwned;#\t")
  const { findings } = await auditTree(at('t'))
  await exec(['dash', '-c', findings.map(({ remedy }) => remedy).join('\n')], { cwd: at() })
  expect([findings.length, namesIn(at())]).toEqual([2, ['t']])
})
