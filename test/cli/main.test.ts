import fs from 'node:fs'
import { expect } from 'vitest'
import { cliPath, nodePath, start } from '../rigs/child.ts'
import { cli } from '../rigs/cli.ts'
import { at, eventually, many, modeOf, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('misuse and failure are one line and status 2, and create nothing', async () => {
  for (const [args, text, env] of [
    [[], 'No command'],
    [['adit'], 'Unknown command'],
    [['audit', '--fixx'], '--fixx'],
    [['audit', 'a', 'b'], 'one directory'],
    [['audit', '--fix'], 'needs a directory'],
    [['audit', 'none'], 'ENOENT'],
    [['audit', '--app', 'acme'], 'ENOENT'],
    [['audit', '--app', 'acme'], 'ACME_MANAGED', { ACME_MANAGED: 'ture' }],
    [['check-archives', '--fix'], 'option of audit'],
    [['audit', process.env.HOME, '--fix'], 'never changed'],
  ]) {
    expect(await cli(args, env)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(`^private-fs: .*${text}.*\n$`),
    })
  }
  expect(namesIn(process.env.HOME)).toEqual([])
  expect(await cli(['--help'])).toMatchObject({ status: 0, stdout: expect.stringMatching('^Usage') })
  expect((await cli(['--version'])).stdout).toBe(`${JSON.parse(fs.readFileSync('package.json')).version}\n`)
})

needs('strace')('a closed pipe and Ctrl-C end it quietly', async () => {
  many('t', 20_000)
  const piped = start([nodePath(), cliPath(), 'audit', at('t'), '--json'])
  piped.child.stdout.destroy()
  expect(await piped.done).toMatchObject({ status: 1, stderr: '' })
  // strace slows the repair down, so that the signal comes while it runs.
  const slowed = ['strace', '-D', '-o', '/dev/null', '-e', 'inject=chmod:delay_exit=1000']
  const fixing = start([...slowed, nodePath(), cliPath(), 'audit', at('t'), '--fix'])
  await eventually(() => modeOf(at('t')) === 0o700)
  fixing.child.kill('SIGINT')
  expect(await fixing.done).toMatchObject({ status: 130, stdout: '', stderr: '' })
})
