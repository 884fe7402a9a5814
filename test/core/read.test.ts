import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { refusal } from '../rigs/calls.ts'
import { at, failure, file, forms, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (_, api) => {
  test('an encoding may stand in place of the options, and a read takes a signal', async () => {
    await api.writePrivateFile(at('f'), 'aGk=', 'base64')
    expect(await api.readPrivateFile(at('f'), 'utf8')).toBe('hi')
    expect(await api.readPrivateFile(at('f'), { encoding: null, signal: null })).toEqual(Buffer.from('hi'))
    const signal = AbortSignal.abort()
    expect(await failure(() => api.readPrivateFile(at('f'), { signal }))).toBe(signal.reason)
  })

  test('reading changes nothing', async () => {
    const path = file('f', 0o644, { text: 'héllo' })
    expect(await api.readPrivateFile(path, { encoding: 'utf8' })).toBe('héllo')
    expect(await api.readPrivateFile(path)).toEqual(Buffer.from('héllo'))
    const opened = await api.openPrivateFile(path, 'r')
    await (opened.close?.() ?? fs.closeSync(opened))
    expect(path).toHaveMode(0o644)
  })

  needs('linux')('a file whose size is not known is read to its end', async () => {
    expect(await api.readPrivateFile('/proc/version', { encoding: 'utf8' })).toBe(textOf('/proc/version'))
    expect(await failure(() => api.readPrivateFile('/proc/version', { maxBytes: 5 }))).toMatchObject({
      code: 'ERR_TOO_LARGE',
    })
  })

  test('ERR_TOO_LARGE past maxBytes or its default', async () => {
    const path = file('f')
    expect(await failure(() => api.readPrivateFile(path, { maxBytes: 2 }))).toMatchObject(
      refusal('ERR_TOO_LARGE', path, 'maxBytes'),
    )
    expect(await api.readPrivateFile(path, { maxBytes: 3 })).toHaveLength(3)
    fs.truncateSync(path, 2 ** 28 + 1)
    expect(await failure(() => api.readPrivateFile(path))).toMatchObject({ code: 'ERR_TOO_LARGE' })
  })
})
