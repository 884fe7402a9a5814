import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { fileCalls, refusal } from '../rigs/calls.ts'
import { at, failure, file, forms, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('outcomes say what happened', async () => {
    const path = at('d')
    expect(await api.reconcileDir(path)).toEqual({ path, action: 'missing' })
    expect(await api.reconcileFile(at('d/e/f'))).toMatchObject({ action: 'missing' })
    expect(await api.createPrivateDir(path)).toEqual({ path, action: 'created', mode: 0o700 })
    expect(await api.createPrivateDir(path)).toEqual({ path, action: 'unchanged', mode: 0o700, previousMode: 0o700 })
    expect(await api.reconcileFile(file('f', 0o755))).toMatchObject({
      action: 'changed',
      mode: 0o700,
      previousMode: 0o755,
    })
    const policy = pfs.resolvePolicy({ managed: true })
    expect(await api.reconcileFile(file('g'), { policy })).toMatchObject({
      action: 'skipped',
      reason: 'managed',
      mode: 0o644,
    })
    expect(await api.writePrivateFile(at('g'), 'x')).toMatchObject({
      action: 'changed',
      mode: 0o600,
      previousMode: 0o644,
    })
    expect(await api.writePrivateFile(at('h'), 'x')).toEqual({ path: at('h'), action: 'created', mode: 0o600 })
  })

  test('ERR_HARD_LINK, unless nothing needs changing or only the name is replaced', async () => {
    const path = at('alias')
    fs.linkSync(file('store'), path)
    for (const call of fileCalls(api, path).slice(0, 2))
      expect(await failure(call)).toMatchObject(refusal('ERR_HARD_LINK', path, 'copy'))
    await api.writePrivateFile(path, 'new')
    expect(at('store')).toHaveMode(0o644)
    expect(textOf(at('store'))).toBe('old')
    fs.linkSync(path, at('second'))
    expect(await api.reconcileFile(path)).toMatchObject({ action: 'unchanged' })
  })
})
