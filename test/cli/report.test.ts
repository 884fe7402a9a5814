import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { must } from '../rigs/child.ts'
import { cli } from '../rigs/cli.ts'
import { at, file, listing, many, modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('an audit changes nothing, groups like files, and ends with a summary; --fix shows before and after', async () => {
  many('t/logs', 10_000)
  file('t/auth.json', 0o666)
  const before = listing(at())
  const { status, stdout, stderr } = await cli(['audit', 't/'])
  expect([status, stderr, listing(at())]).toEqual([1, '', before])
  expect(stdout).toMatch(
    /Policy: +default\n\nExposed.*\n +0666 -> 0600 +auth.json.*\n.*\n +0644 -> 0600 +10,000 files in logs\/ /,
  )
  expect(stdout).toMatch(
    `NOT PRIVATE: 10,003 entries scanned, 10,003 exposed.\nTo narrow the modes: private-fs audit ${at('t')} --fix\n`,
  )
  expect(stdout.split('\n').length).toBeLessThan(20)
  expect(await cli(['audit', 't', '--fix'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Fixed\n +0644 -> 0600 +10,000 files[\s\S]*OK: .* 10,003 fixed/),
  })
  expect(at('t')).toBePrivateTree()
})

test('the remedies can be pasted, whatever the names, and spare what is excluded', async () => {
  for (const name of [
    "it's $(touch pwned)/a",
    "it's $(touch pwned)/b",
    '\x1b[2J\n\u202e\x9b/c',
    '-rf',
    'one',
    'pub[1]',
  ])
    file(`t/${name}`)
  for (const format of [[], ['--json']])
    expect((await cli(['audit', 't', ...format])).stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u)
  const { stdout } = await cli(['audit', 't', '--exclude', 'pub[1]'])
  execFileSync('bash', ['-ec', stdout.match(/^ {16}\S.*/gm).join('\n')], { cwd: at() })
  expect(at('t')).toBePrivateTree({ exclude: ['pub[1]'] })
  expect([modeOf(at('t/pub[1]')), namesIn(at())]).toEqual([0o644, ['t']])
})

test('no remedy reaches a protected directory', async () => {
  for (const name of ['a', 'b', '.config', 'Documents']) fs.mkdirSync(`${process.env.HOME}/${name}`)
  expect((await cli(['audit', process.env.HOME])).stdout).not.toMatch(/chmod|--fix/)
})

needs()('the report says where the policy came from, and why it leaves an open entry', async () => {
  file('t/f')
  await must(['mkfifo', '-m', '666', at('t/fifo')])
  const report = async (env) => (await cli(['audit', 't', '--app', 'acme', '--fix'], env)).stdout
  expect(await report({ ACME_MANAGED: '1' })).toMatch(/from the variables.* f .*left because the policy is managed/s)
  expect(await report({ ACME_CONTAINER: '1' })).toMatch(/ f .*left because the policy is container/)
  expect(await report({ ACME_SKIP_CHMOD: '1' })).toMatch(/ f .*left because the policy is skip chmod/)
  expect(await report({})).toMatch(/default \(app acme\)\n.*fifo .*left because it is a special file/s)
})
