import { expect } from 'vitest'
import { auditTree, openHome, reconcileTree } from '../../src/index.ts'
import { at, failure, file, modeOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('exclude takes paths as people type them, or a predicate', async () => {
  for (const exclude of [['a/b'], ['./a/b/'], [at('t/a/b')], (name) => name === 'a/b']) {
    const files = [file('t/a/b/f'), file('t/a/bc')]
    await reconcileTree(at('t'), { exclude })
    expect([at('t/a/b'), ...files].map(modeOf)).toEqual([0o755, 0o644, 0o600])
  }
  expect(await failure(() => auditTree(at('t'), { exclude: ['../x'] }))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(await failure(() => auditTree(at('t'), { exclude: 'a' }))).toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  expect(await failure(() => auditTree(at('none')))).toMatchObject({ code: 'ENOENT', path: at('none') })
  expect(await failure(() => auditTree(at('t/a/bc')))).toMatchObject({ code: 'ERR_WRONG_TYPE' })
})

test("a shell's list in braces is refused in a pattern or a secret, and is otherwise only a name", async () => {
  const [odd, plain] = [file('t/{a,b}.key'), file('t/a.key')]
  const calls = [
    () => auditTree(at('t'), { exclude: ['*.{pem,key}'] }),
    ...['*.{pem,key}', '{auth,token}.json'].map((secret) => () => openHome({ app: 'acme', secrets: [secret] })),
  ]
  for (const call of calls)
    expect(await failure(call)).toMatchObject({ code: 'ERR_INVALID_PATH', message: expect.stringMatching('braces') })
  const paths = (await auditTree(at('t'), { exclude: ['{a,b}.key'] })).findings.map(({ path }) => path)
  expect({ odd: paths.includes(odd), plain: paths.includes(plain) }).toEqual({ odd: false, plain: true })
})
