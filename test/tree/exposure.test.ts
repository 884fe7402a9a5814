import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import { auditTree, resolvePolicy } from '../../src/index.ts'
import { BOB, readableBy, runAs, TEAM } from '../rigs/child.ts'
import { needs } from '../rigs/needs.ts'
import { build, tree } from '../rigs/trees.ts'

needs('root')('exposure is what a real second account can do, in the group or not', async () => {
  const trees = fc.sample(tree, { seed: 5, numRuns: 150 }).map((each, i) => build(`t${i}`, each, TEAM))
  const probe = ({ fs }, trees) =>
    trees.map(([root, ...paths]) => {
      const can = (path) =>
        [fs.constants.R_OK, fs.constants.X_OK].some((access) => {
          try {
            fs.accessSync(path, access)
            return true
          } catch {
            return false
          }
        })
      const crawl = (dir) => {
        try {
          return fs.readdirSync(dir).flatMap((name) => [`${dir}/${name}`, ...crawl(`${dir}/${name}`)])
        } catch {
          return []
        }
      }
      const listed = new Set(crawl(root))
      return paths.map((path) => (can(path) ? (listed.has(path) ? 2 : 1) : 0))
    })
  const [outsider, member] = [await runAs(BOB, probe, trees), await runAs({ ...BOB, groups: [TEAM] }, probe, trees)]
  const names = ['shielded', 'by-name', 'listable']
  const seen = new Set()
  for (const [i, [root, ...paths]] of trees.entries()) {
    for (const managed of [false, true]) {
      const { findings } = await auditTree(root, { policy: resolvePolicy({ managed }) })
      const said = paths.map((each) => findings.find(({ path }) => path === each)?.exposure ?? 'shielded')
      expect(said).toEqual(paths.map((_, j) => names[Math.max(outsider[i][j], managed ? 0 : member[i][j])]))
      for (const exposure of said) seen.add(exposure)
    }
  }
  expect(seen.size).toBe(3)
})

needs('root')('across several groups, whatever a member of any of them can open is exposed', async () => {
  const trees = fc.sample(tree, { seed: 7, numRuns: 100 }).map((each, i) => build(`t${i}`, each))
  const paths = trees.flatMap((each) => each.slice(1))
  for (const [i, each] of trees.flat().entries()) fs.chownSync(each, 0, TEAM + (i % 2))
  const exposed = new Set()
  for (const [root] of trees)
    for (const { path, exposure } of (await auditTree(root)).findings) if (exposure !== 'shielded') exposed.add(path)
  for (const groups of [[], [TEAM], [TEAM + 1], [TEAM, TEAM + 1]]) {
    const readable = await readableBy({ ...BOB, groups }, ...paths)
    expect([readable.length > 0, readable.filter((each) => !exposed.has(each))]).toEqual([true, []])
  }
})
