import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { auditTree } from '../../src/index.ts'
import { createTempHome } from '../../src/testing/index.ts'
import { ALICE, cliPath, exec, nodePath, start } from '../rigs/child.ts'
import { at, dir, eventually, file, listing, modeOf, namesIn, ownerOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const cli = (args, env = {}) => exec([nodePath(), cliPath(), ...args], { cwd: at(), env })
const many = (name, count) => execFileSync('sh', ['-c', `seq ${count} | xargs touch`], { cwd: dir(name) })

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

test("--json prints the function's result, and --strict fails on what is shielded", async () => {
  file('t/f')
  dir('t', 0o700)
  const { status, stdout } = await cli(['audit', 't', '--json'])
  expect([status, JSON.parse(stdout)]).toEqual([0, await auditTree(at('t'))])
  expect((await cli(['audit', 't', '--strict'])).status).toBe(1)
})

test('--app finds the home and its policy, and --fix asks before it could break a share', async () => {
  const { dir, env } = createTempHome({ app: 'acme', scenario: 'home-mode' })
  const fix = ['audit', '--app', 'acme', '--fix']
  expect(await cli(fix, env)).toMatchObject({ status: 2, stderr: expect.stringMatching('--exclude.*--force') })
  expect(await cli(fix, { ...env, ACME_HOME_MODE: undefined })).toMatchObject({ status: 2 })
  expect(await cli([...fix, '--exclude', 'pubic'], env)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching('does not exist'),
  })
  expect(await cli([...fix, '--exclude', 'public/'], env)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching('home mode 0701'),
  })
  expect([dir, `${dir}/public`].map(modeOf)).toEqual([0o701, 0o755])
  await cli([...fix, '--force'], env)
  expect([dir, `${dir}/public`].map(modeOf)).toEqual([0o701, 0o700])
})

needs('root')("root repairs an account's tree, and hands over root's files only in an app's home", async () => {
  dir('t', 0o755, 1000)
  const roots = file('t/roots')
  expect([(await cli(['audit', 't', '--fix'])).status, ownerOf(roots), modeOf(roots)]).toEqual([0, '0:0', 0o644])
  expect([(await cli(['audit', 't', '--fix', '--app', 'acme'])).status, ownerOf(roots)]).toEqual([0, '1000:1000'])
})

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

needs('script', 'linux')('colour appears on a terminal only, and not with NO_COLOR', async () => {
  const onTerminal = async (NO_COLOR) =>
    (
      await exec(['script', '-qec', `${nodePath()} ${cliPath()} audit ${at()}`, '/dev/null'], {
        env: { TERM: 'xterm', NO_COLOR },
      })
    ).stdout
  expect(
    [await onTerminal(undefined), await onTerminal('1'), (await cli(['audit'])).stdout].map((text) =>
      text.includes('\x1b['),
    ),
  ).toEqual([true, false, false])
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

test('check-archives prints names and never contents', async () => {
  expect((await cli(['check-archives'])).status).toBe(0)
  file('a/\x1bx.TGZ', 0o644, { text: 'hunter2' })
  expect(await cli(['check-archives', '.'])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^a\/\\x1bx.TGZ\n\n1 archive found\.[^2]*$/),
  })
  expect(JSON.parse((await cli(['check-archives', '--json'])).stdout)).toEqual(['a/\x1bx.TGZ'])
})

needs('dash')("a remedy is never a command of the name, even in a shell that lacks $''", async () => {
  file("t/a';touch pwned;#\t")
  const { findings } = await auditTree(at('t'))
  await exec(['dash', '-c', findings.map(({ remedy }) => remedy).join('\n')], { cwd: at() })
  expect([findings.length, namesIn(at())]).toEqual([2, ['t']])
})

test('no remedy reaches a protected directory', async () => {
  for (const name of ['a', 'b', '.config', 'Documents']) fs.mkdirSync(`${process.env.HOME}/${name}`)
  expect((await cli(['audit', process.env.HOME])).stdout).not.toMatch(/chmod|--fix/)
})

needs('root')(
  "root's remedy for a hard link keeps the owner, and a directory that can't be read is a failure",
  async () => {
    dir('t', 0o700, 1000)
    fs.linkSync(file('store', 0o644, ALICE), at('t/f'))
    execFileSync('sh', ['-ec', JSON.parse((await cli(['audit', 't', '--json'])).stdout).findings[0].remedy])
    expect([ownerOf(at('t/f')), modeOf(at('t/f'))]).toEqual(['1000:1000', 0o600])
    expect(await exec([nodePath(), cliPath(), 'audit', dir('roots', 0o700)], ALICE)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching('EACCES'),
    })
  },
)
