import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { auditTree, reconcileTree } from '../../src/index.ts'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, dir, file, link, many } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test("entries that vanish don't stop a walk", async () => {
  for (const name of ['a/f', 'b/f', 'c']) file(`t/${name}`)
  const exclude = (name) => Boolean(/^(a\/f|b|c)$/.test(name) && fs.rmSync(at('t', name[0]), { recursive: true }))
  expect(await reconcileTree(at('t'), { exclude })).toMatchObject({ ok: true, scanned: 2, total: 0 })
})

needs('linux')('names that are not UTF-8, and paths past PATH_MAX, are repaired too', async () => {
  execFileSync(
    'bash',
    [
      '-c',
      String.raw`mkdir $'\xff' && : > $'\xff/\xe9' && : > '�' && for i in {1..60}; do mkdir ${'d'.repeat(200)} && cd d*; done; : > deep`,
    ],
    { cwd: dir('t') },
  )
  const { findings } = await auditTree(at('t'))
  execFileSync('bash', ['-c', findings.find(({ remedy }) => remedy.includes('xe9')).remedy])
  expect(await reconcileTree(at('t'))).toMatchObject({ scanned: 65, changed: 64, total: 0 })
  expect(execFileSync('find', [at('t'), '-perm', '/77']).toString()).toBe('')
})

test('a large walk lets the event loop turn, can be stopped, and holds nothing in memory', async () => {
  many('t', 100_000)
  const { total, turns, stopped, leaked } = await runAs(
    { ...ROOT, flags: ['--max-old-space-size=16'] },
    async ({ pfs, fs, attempt }, dir) => {
      let turns = 0
      const timer = setInterval(() => turns++)
      const { total } = await pfs.auditTree(dir)
      clearInterval(timer)
      const open = fs.readdirSync('/dev/fd').length
      const stop = new AbortController()
      const stopped = await attempt(() =>
        pfs.reconcileTree(dir, { signal: stop.signal, onProgress: ({ scanned }) => scanned > 1 && stop.abort() }),
      )
      return { total, turns, stopped, leaked: fs.readdirSync('/dev/fd').length - open }
    },
    at('t'),
  )
  expect([total, stopped.message, leaked]).toEqual([100_001, 'This operation was aborted', 0])
  expect(turns).toBeGreaterThan(3)
})

test('a directory that the app itself swaps for a link between turns is not followed', async () => {
  for (const name of ['t/d', 'outside']) many(name, 10_000)
  function onProgress({ scanned }) {
    if (scanned < 3 || fs.existsSync(at('moved'))) return
    fs.renameSync(at('t/d'), at('moved'))
    link('t/d', at('outside'))
  }
  expect((await reconcileTree(at('t'), { onProgress })).changed).toBeLessThan(10_000)
  expect((await auditTree(at('outside'))).total).toBe(10_001)
})
