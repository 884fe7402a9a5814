import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { at, finishFile, forms, modeOf } from '../rigs/files.ts'
import { open } from '../rigs/home.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

describe.each(forms(pfs))('%s form', (form) => {
  test('the file methods carry the policy and the declared secrets', async () => {
    const home = new Map(forms(await open({ managed: true, secrets: ['auth.json', 'keys/'] }))).get(form)
    await home.createDir('made')
    await home.writeFile('./auth.json', 'token', { secret: false })
    await home.writeFile('keys/a', 'key')
    await home.writeFile('plain', 'x')
    await home.writeFile('asked', 'x', { secret: true })
    await finishFile(await home.openFile('auth.json.bak', 'w'))
    const names = ['made', 'auth.json', 'keys', 'keys/a', 'plain', 'asked', 'auth.json.bak']
    expect(names.map((name) => modeOf(at('h', name)))).toEqual([0o755, 0o600, 0o700, 0o600, 0o644, 0o600, 0o600])
    expect(await home.readFile('auth.json', { encoding: 'utf8' })).toBe('token')
  })
})

test('every directory that is made inside a secret is owner-only, whatever the home mode', async () => {
  const home = await open({ homeMode: '0701', secrets: ['a/credentials'] })
  await home.writeFile('a/credentials/wa/creds.json', 'x')
  expect(['a', 'a/credentials', 'a/credentials/wa'].map((name) => modeOf(at('h', name)))).toEqual([0o701, 0o700, 0o700])
})
