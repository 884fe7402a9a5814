import fs from 'node:fs'
import path from 'node:path'
import fc from 'fast-check'
import { describe, expect } from 'vitest'
import { createShellSnapshot, openHome, shellSnapshotScripts } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { exec } from '../rigs/child.ts'
import { at, dir, file, link, listing, modeOf, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const HOSTILE = `a'b"c\n$(touch pwned) \`touch pwned\` \\ * é -x\n`

describe.each([['bash'], ['dash'], ['zsh'], ['busybox', 'sh']])('%s', (...shell) => {
  const test = needs(shell[0])
  const sh = (script, options = {}) => exec([...shell, '-c', script], { cwd: at(), ...options })
  const quiet = (stdout, status = 0) => ({ status, signal: null, stdout, stderr: '' })

  async function started(options = {}, env = {}) {
    const snapshot = await createShellSnapshot(options)
    expect(await sh(snapshot.bootstrap, { env })).toEqual(quiet(''))
    return { ...snapshot, run: (command, options = {}) => sh(snapshot.wrap(command), options) }
  }

  test('variables, unsets and the working directory carry over', async () => {
    const { run } = await started({}, { FROM_LOGIN: 'login' })
    const env = { GONE: 'inherited' }
    await run(`export A=1; B=2; unset GONE; cd ${dir('one')}; cd ${dir('two')}`, { env })
    await run('true', { env })
    expect(await run('echo "$FROM_LOGIN|$A|$B|$GONE|$NEW|$PWD|$OLDPWD"', { env: { ...env, NEW: 'new' } })).toEqual(
      quiet(`login|1|||new|${at('two')}|${at('one')}\n`),
    )
  })

  test('both files are 0600 after the bootstrap, after a command, and when recreated', () =>
    withUmask(0, async () => {
      const { run, envFile, cwdFile } = await started()
      const home = path.dirname(envFile)
      for (const disturb of [
        () => {},
        () => fs.chmodSync(envFile, 0o644),
        () => fs.rmSync(cwdFile),
        () => fs.rmSync(home, { recursive: true }),
      ]) {
        expect([home, envFile, cwdFile].map(modeOf)).toEqual([0o700, 0o600, 0o600])
        disturb()
        expect((await run('umask; : > made')).stdout).toMatch(/^0+\n$/)
      }
      expect([home, envFile, cwdFile, at('made')].map(modeOf)).toEqual([0o700, 0o600, 0o600, 0o666])
      expect(namesIn(home)).toHaveLength(2)
    }))

  test('the command keeps its status, output and input, whatever it does to its shell', async () => {
    const { run } = await started()
    const commands = [
      'echo out; echo err >&2; false',
      'exit 7',
      'set -e; false; echo unreached',
      'set -Cu; true',
      'set -a',
      'IFS=/; cat',
      'echo $# # comment',
      'mv() { echo no; }; printf() { echo no; }; mktemp() { echo no; }',
      "trap 'echo bye' EXIT; (exit 3)",
      'umask 777',
      'PATH=/nowhere',
    ]
    for (const [i, command] of commands.entries()) {
      const full = `export N=${i}; ${command}`
      expect(await run(full, { input: 'input' }), command).toEqual(await sh(full, { input: 'input' }))
      expect(await run('echo $N'), command).toEqual(quiet(`${i}\n`))
    }
    expect((await run('set -x')).stderr).toBe('')
    expect((await run('if then')).status).not.toBe(0)
  })

  test('quotes, newlines and $(…) in a path or value stay text', async () => {
    const { run } = await started({ dir: dir(`s${HOSTILE}`) })
    await run('export V="$IN"; cd "$TO"', { env: { IN: HOSTILE, TO: dir(`d${HOSTILE}`) } })
    expect(await run('printf %s "$V$PWD"')).toEqual(quiet(HOSTILE + at(`d${HOSTILE}`)))
    expect(Object.keys(listing(at())).filter((name) => name.endsWith('pwned'))).toEqual([])
  })

  test('any text survives', async () => {
    const { run } = await started()
    const unit = fc.oneof(
      fc.constantFrom(...`'"\\\n\r$!\`\x01\x7f\x81ā`),
      fc.string({ unit: 'binary', maxLength: 1 }).filter((char) => char !== '\0'),
    )
    const survives = async (text, LC_ALL) => {
      await run('export V="$IN"; unset IN', { env: { IN: text, LC_ALL } })
      return (await run('printf %s "$V"')).stdout === text
    }
    await fc.assert(
      fc.asyncProperty(fc.string({ unit, maxLength: 40, size: 'max' }), fc.constantFrom('C', 'C.UTF-8'), survives),
      { seed: 4, numRuns: 25 },
    )
  })

  test('an omitted token never reaches the disk, under noclobber and over several lines', async () => {
    const snapshot = await createShellSnapshot({ omit: ['TOKEN'] })
    await sh(
      `. ${file('rc', 0o644, { text: "export TOKEN='hunter2\nexport hunter3=x' TOKEN_URL=kept" })}; readonly TOKEN; ${snapshot.bootstrap}`,
    )
    expect(textOf(snapshot.envFile)).not.toMatch('hunter')
    await sh(snapshot.wrap("set -C; export M='one\nTOKEN=two'"), { env: { TOKEN: 'hunter2\nexport hunter3=x' } })
    expect(textOf(snapshot.envFile)).not.toMatch('hunter')
    expect(await sh(snapshot.wrap('echo "$M|$TOKEN|$TOKEN_URL"'), { env: { TOKEN: 'passed' } })).toEqual(
      quiet('one\nTOKEN=two|passed|kept\n'),
    )
  })

  test('a read-only variable, or a value that looks like a dump, costs no other variable', async () => {
    const { run, wrap } = await started({ omit: ['TOKEN'] }, { A: 'a', M: 'saved', Z: 'z' })
    const env = { ZSH_VERSION: '5.9', TOKEN: 't', TEXT: 'x\nexport TOKEN=1\nexport LATER=1' }
    expect(await sh(`readonly M=fixed; ${wrap('echo "$A $M $Z"')}`, { env })).toEqual(quiet('a fixed z\n'))
    expect(await run('echo "$A $Z $TOKEN $LATER"', { env: { ...env, LATER: 'l' } })).toEqual(quiet('a z t l\n'))
  })

  test('cleanup leaves a home and a sticky directory standing', async () => {
    for (const home of [process.env.HOME, dir('sticky', 0o1777)]) {
      const { bootstrap, cleanup } = shellSnapshotScripts(home)
      expect([await sh(bootstrap), await sh(cleanup), namesIn(home)]).toEqual([quiet(''), quiet(''), []])
    }
  })

  test('commands running at once never source half a file', async () => {
    const { run } = await started()
    const flip = (mark) => `test "$A" = "$Z" && test \${#M} = 60000 || echo torn; export A=${mark} Z=${mark}`
    await run('export A=0 Z=0', { env: { M: 'x'.repeat(60_000) } })
    const lane = async (mark) => [await run(flip(mark)), await run(flip(mark)), await run(flip(mark))]
    expect((await Promise.all([1, 2, 3, 4, 5, 6].map(lane))).flat()).toEqual(Array(18).fill(quiet('')))
  })

  test('the pure form makes, closes and removes its directory', async () => {
    for (const home of [at('a/b'), dir('open', 0o777)]) {
      const scripts = shellSnapshotScripts(`${home}/`)
      await sh(scripts.bootstrap)
      expect(home).toBePrivateTree()
      expect(await sh(scripts.cleanup)).toEqual(quiet(''))
      expect(fs.existsSync(home)).toBe(false)
    }
  })

  test('a working directory that is gone is said', async () => {
    const { run } = await started()
    await run(`cd ${dir('gone')}`)
    fs.rmdirSync(at('gone'))
    expect(await run('pwd')).toMatchObject({ status: 0, stdout: `${at()}\n`, stderr: expect.stringMatching('gone') })
  })

  needs(shell[0], 'root')("another account's directory, or a link, is neither sourced nor written", async () => {
    file(`own/${path.basename(shellSnapshotScripts('/x/y').envFile)}`, 0o600, { text: 'echo sourced' })
    fs.cpSync(at('own'), at('theirs'), { recursive: true })
    const homes = [dir('theirs', 0o777, 1001), link('link', at('own'))]
    const before = listing(at())
    for (const { bootstrap, wrap, cleanup } of homes.map((home) => shellSnapshotScripts(home))) {
      expect([(await sh(bootstrap)).status, (await sh(cleanup)).status]).toEqual([1, 1])
      expect(await sh(wrap('echo ran'))).toMatchObject({
        status: 0,
        stdout: 'ran\n',
        stderr: expect.stringMatching('not a directory of yours'),
      })
    }
    expect(listing(at())).toEqual(before)
  })

  needs(shell[0], 'mounts')('a full disk keeps the last whole snapshot', async () => {
    const space = await mounts('mount -t tmpfs -o size=64k,mode=755 none "$1"', dir('small'))
    const { bootstrap, wrap } = shellSnapshotScripts(at('small/s'))
    await sh(`export V=kept; ${bootstrap}`, space)
    expect(await sh(wrap('export V=lost'), { ...space, env: { BIG: 'x'.repeat(100_000) } })).toMatchObject({
      status: 0,
      stderr: expect.stringMatching('could not be saved'),
    })
    expect(namesIn(space.view(at('small/s')))).toHaveLength(2)
    expect(await sh(wrap('echo $V'), space)).toEqual(quiet('kept\n'))
  })
})

needs()('bad input is refused, and dispose leaves nothing', async () => {
  expect(() => shellSnapshotScripts('relative')).toThrow(/absolute/)
  for (const omit of [['A; id'], ['AWS_*'], 'TOKEN'])
    await expect(createShellSnapshot({ omit })).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  await (await createShellSnapshot())[Symbol.asyncDispose]()
  expect(namesIn(process.env.TMPDIR)).toEqual([])
})

needs('root')("root's snapshot stays root's, outside a home that another account can write", async () => {
  const home = await openHome({ app: 'acme', dir: dir('h', 0o700, 1000) })
  const outside = path.dirname((await home.shellSnapshot()).envFile)
  const inside = path.dirname((await home.shellSnapshot({ dir: home.dir })).envFile)
  await home.reconcile()
  expect([path.dirname(outside), ownerOf(outside), ownerOf(inside)]).toEqual([process.env.TMPDIR, '0:0', '0:0'])
})
