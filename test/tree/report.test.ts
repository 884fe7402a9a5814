import { expect } from 'vitest'
import { auditTree } from '../../src/index.ts'
import { at, dir, file, listing } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { brief } from '../rigs/trees.ts'

const test = needs()

test('the worst findings come first and survive the cap, and shielded ones fail only when strict', async () => {
  for (let i = 0; i < 20; i++) file(`t/closed/${i}`)
  dir('t/closed', 0o700)
  file('t/guess/f')
  dir('t/guess', 0o711)
  file('t/writable', 0o666)
  const before = listing(at())
  const report = await auditTree(at('t'), { maxFindings: 5 })
  expect(brief(report).slice(0, 4)).toEqual([
    'writable open-mode listable',
    '. open-mode listable',
    'guess open-mode listable',
    'guess/f open-mode by-name',
  ])
  expect([report.ok, report.total, report.findings.length, listing(at())]).toEqual([false, 24, 5, before])
  dir('t', 0o700)
  expect([(await auditTree(at('t'))).ok, (await auditTree(at('t'), { strict: true, maxFindings: 0 })).ok]).toEqual([
    true,
    false,
  ])
})
