import fs from 'node:fs'
import path from 'node:path'
import fc from 'fast-check'
import { describe, expect } from 'vitest'
import { createShellSnapshot, openHome, shellSnapshotScripts } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { exec } from '../rigs/child.ts'
import { at, dir, eventually, file, link, listing, modeOf, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'
import { which } from '../rigs/rigs.ts'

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
      'exec 2>&-; false',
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

  for (const system of ['dash', 'bash', 'busybox']) {
    needs(
      shell[0],
      system,
      'mounts',
    )(`any bytes survive, in values and directory names, with ${system} as /bin/sh`, async () => {
      // The shell under test keeps its own name, also if that is the one that /bin/sh leads to.
      const own = at(shell[0])
      fs.copyFileSync(which(shell[0]), own)
      const space = await mounts('mount --bind "$1" /bin/sh', which(system))
      const inOwn = (script, env) => exec([own, ...shell.slice(1), '-c', script], { ...space, env })
      const { bootstrap, wrap } = await createShellSnapshot()
      await exec(['bash', '-c', bootstrap], space)
      const byte = fc.oneof(fc.constantFrom(...Buffer.from(`'"\\\n\r$!&\`\x01\x7fā`)), fc.integer({ min: 1, max: 255 }))
      const cases = fc.sample(fc.array(byte, { maxLength: 60, size: 'max' }), { seed: 4, numRuns: 8 })
      for (const [i, bytes] of cases.entries()) {
        const escaped = bytes.map((each) => `\\${each.toString(8).padStart(3, '0')}`).join('')
        const name = `"${at(`${i}`)}$(printf '${escaped.replaceAll('\\057', '')}\\n.')"`
        const env = { LC_ALL: i % 2 ? 'C' : 'C.UTF-8' }
        await inOwn(wrap(`v=$(printf '${escaped}.'); export V="$v" PS1="$v"; mkdir ${name}; cd ${name}`), env)
        const show = 'printf %s "$V$PS1$PWD" | od -An -v -tx1 | tr -d " \\n"'
        const value = [...bytes, 46]
        const expected = Buffer.from([
          ...value,
          ...value,
          ...Buffer.from(at(`${i}`)),
          ...bytes.filter((each) => each !== 47),
          10,
          46,
        ])
        expect(await inOwn(wrap(show), env)).toEqual(quiet(expected.toString('hex')))
        expect((await exec(['bash', '-c', wrap(show)], space)).stdout).toBe(expected.toString('hex'))
      }
    })
  }

  test('a start-up file that shadows the built-ins and the tools changes nothing', async () => {
    const names = `. : [ alias builtin cat cd chmod command continue declare echo emulate env eval exec exit export false functions
      local ls mkdir mktemp mv print printf pwd read return rm rmdir set shopt source test trap true typeset umask unalias unset`
    const marker = at('shadow ran')
    // dash and busybox take no function in place of a special built-in.
    const special = /^(\.|:|\[|continue|eval|exec|exit|export|local|return|set|trap|unset|alias|source)$/
    const hasFunctions = ['bash', 'zsh'].includes(shell[0])
    const shadows = {
      function: names
        .split(/\s+/)
        .flatMap((name) =>
          hasFunctions
            ? `function ${name} { >'${marker}' ${which('true')}; }`
            : special.test(name)
              ? []
              : `${name}() { >'${marker}'; }`,
        ),
      alias: [
        shell[0] === 'bash' ? 'shopt -s expand_aliases' : '',
        `alias ${names
          .split(/\s+/)
          .map((name) => `"${name}=>'${marker}' ${which('true')}"`)
          .join(' ')}`,
      ],
    }
    for (const [kind, lines] of Object.entries(shadows)) {
      const { bootstrap, wrap, cleanup, envFile } = shellSnapshotScripts(at(kind), { cwd: dir('project') })
      // zsh reads all of a -c script before it runs any, so its aliases have to come from a real start-up file.
      const rc = file('rc/.zshenv', 0o644, { text: lines.join('\n') })
      const shadowed = (script, env = {}) =>
        hasFunctions
          ? sh(script, { env: { ...env, BASH_ENV: rc, ZDOTDIR: at('rc') } })
          : sh(`. ${rc}\n${script}`, { env })
      expect(await shadowed(bootstrap, { A: 'login' }), kind).toEqual(quiet(''))
      expect(await shadowed(wrap(`A=changed; /bin/pwd; ${which('false')}`)), kind).toEqual(
        quiet(`${at('project')}\n`, 1),
      )
      expect(await sh(wrap('/bin/echo "$A"; /bin/pwd')), kind).toEqual(quiet(`changed\n${at('project')}\n`))
      expect(await shadowed(cleanup), kind).toEqual(quiet(''))
      expect([fs.existsSync(envFile), fs.existsSync(marker)], kind).toEqual([false, false])
    }
  })

  test("the session starts in cwd and stays where it goes, whatever the user's cd does", async () => {
    const { bootstrap, wrap } = await createShellSnapshot({ cwd: `${dir('project')}/` })
    const rc = `cd ~; cd() { ${['bash', 'zsh'].includes(shell[0]) ? 'builtin' : 'command'} cd "$1"; }`
    expect(await sh(`${rc}\n${bootstrap}`)).toEqual(quiet(''))
    expect(await sh(`${rc}\n${wrap(`pwd; cd ${dir('other')}`)}`)).toEqual(quiet(`${at('project')}\n`))
    expect(await sh(`${rc}\n${wrap('pwd; rmdir "$PWD"')}`)).toEqual(quiet(`${at('other')}\n`))
    expect(await sh(wrap('pwd'))).toMatchObject({ stdout: `${at('project')}\n`, stderr: expect.stringMatching('gone') })
    const lost = await createShellSnapshot({ cwd: at('missing') })
    expect(await sh(lost.bootstrap)).toMatchObject({ status: 1, stderr: expect.stringMatching('cwd') })
  })

  test('one command runs elsewhere without moving the session, or not at all', async () => {
    const { wrap, run } = await started({ cwd: dir('project') })
    await run(`cd ${dir('project/now')}`)
    dir('project/now/-x')
    for (const cwd of [dir(`d${HOSTILE}`), '-x']) {
      const { stdout } = await sh(wrap('printf %s "$PWD"; cd /; export A=$((A + 1))', { cwd }))
      expect(stdout).toBe(path.resolve(at('project/now'), cwd))
    }
    expect(await run('echo "$A $PWD $OLDPWD"')).toEqual(quiet(`2 ${at('project/now')} ${at('project')}\n`))
    expect(await sh(wrap('echo ran', { cwd: 'missing' }))).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching('not run'),
    })
  })

  if (['bash', 'zsh'].includes(shell[0])) {
    test('what a DEBUG trap prints stays out of the state', async () => {
      const { run } = await started({}, { LOGIN: 'login' })
      await run(`${shell[0] === 'bash' ? 'set -T;' : ''} trap 'echo "it'\\''s"' DEBUG; export A=a`)
      expect(await run('echo "$LOGIN $A"')).toEqual(quiet('login a\n'))
    })

    test("the login shell's functions and aliases are there for every command", async () => {
      const { bootstrap, wrap, envFile } = await createShellSnapshot()
      const forBash = 'shopt -s extglob\npick() { case $1 in @(a|b)) echo picked ;; esac; }; export -f pick'
      const text = `nvm() { export NODE="$1"; helper-fn; }\nhelper-fn() { echo "it's $NODE"; }\nalias ll='echo "long list"' -- -='echo back'`
      const rc = file('rc', 0o644, {
        text: `${text.replace(' -- ', '; alias -- ')}\n${shell[0] === 'bash' ? forBash : ''}`,
      })
      expect(await withUmask(0, () => sh(`. ${rc}; ${bootstrap}`))).toEqual(quiet(''))
      expect(await sh(wrap('nvm 20; ll'))).toEqual(quiet("it's 20\nlong list\n"))
      expect(await sh(wrap('helper-fn'))).toEqual(quiet("it's 20\n"))
      if (shell[0] === 'bash') expect(await sh(wrap("bash -O extglob -c 'pick a'"))).toEqual(quiet('picked\n'))
      expect(await exec(['/bin/sh', '-c', wrap('echo $NODE')])).toEqual(quiet('20\n'))
      expect(path.dirname(envFile)).toBePrivateTree()
    })
  }

  test('a pattern in omit keeps every such variable off the disk', async () => {
    const env = { AWS_KEY: 'hunter1', MY_TOKEN: 'hunter2', AWSOME: 'kept' }
    const { run, envFile } = await started({ omit: [' AWS_* ', '*_TOKEN'] }, env)
    await run('export AWS_OTHER=hunter3; unset MY_TOKEN', { env })
    expect(textOf(envFile)).not.toMatch('hunter')
    expect(await run('echo "$AWSOME|$AWS_KEY|$MY_TOKEN"', { env: { MY_TOKEN: 'passed' } })).toEqual(
      quiet('kept||passed\n'),
    )
  })

  test('cd - leads back to where the last command left', async () => {
    const { run } = await started({ cwd: dir('project') }, { OLDPWD: undefined })
    const env = { OLDPWD: undefined }
    for (const name of ['a', 'b']) await run(`cd ${dir(name)}`, { env })
    expect(await run('cd - >/dev/null; pwd', { env })).toEqual(quiet(`${at('a')}\n`))
  })

  test('a variable that is too large for any program costs nothing else', async () => {
    const { run } = await started()
    const huge = `cd ${dir('sub')}; export A=a BIG=$(head -c 2000000 /dev/zero | tr '\\0' x)`
    expect(await run(huge)).toMatchObject({ status: 0, stderr: 'private-fs: BIG is too large to be saved.\n' })
    expect(await run('echo "$A|$BIG|$PWD"')).toEqual(quiet(`a||${at('sub')}\n`))
  })

  test('a command that changes nothing writes nothing', async () => {
    const { run, envFile } = await started()
    await run('export A=a')
    await run('true')
    const { ino, ctimeMs } = fs.statSync(envFile)
    await run('ls; B=unexported')
    expect(fs.statSync(envFile)).toMatchObject({ ino, ctimeMs })
    await run(`${shell[0] === 'bash' ? 'shopt -s nocasematch;' : ''} A=A`)
    expect(await run('echo $A')).toEqual(quiet('A\n'))
  })

  test('a snapshot stays gone when a command outlasts its disposal', async () => {
    const { wrap, run, dispose, envFile } = await started()
    const late = wrap('export KEY=hunter2; echo ran')
    const running = run(`: >${at('began')}; until test -e ${at('go')}; do sleep 0.02; done; export KEY=hunter2`)
    await eventually(() => fs.existsSync(at('began')))
    await dispose()
    file('go')
    expect(await running).toEqual(quiet(''))
    for (const script of [late, wrap('export KEY=hunter2; echo ran')])
      expect(await sh(script)).toMatchObject({ stdout: 'ran\n', stderr: expect.stringMatching('has ended') })
    expect(fs.existsSync(path.dirname(envFile))).toBe(false)
  })

  test("commands that run at once leave one command's variables with its own directory", async () => {
    const { run, cwdFile } = await started()
    for (let round = 0; round < 5; round++) {
      await Promise.all(['a', 'b', 'c'].map((name) => run(`cd ${dir(`${name}${round}`)}; export WHERE="$PWD"`)))
      // The worst that a race can do to the other file.
      fs.writeFileSync(cwdFile, '/\n')
      expect(await run('test "$WHERE" = "$PWD"')).toEqual(quiet(''))
    }
  })

  test('5,000 variables and an unset PATH carry over', async () => {
    const env = Object.fromEntries(
      Array.from({ length: 5000 }, (_, i) => [`SERVICE_NUMBER_${i}_PORT_8080_TCP_ADDR`, `${i}`]),
    )
    const { run } = await started({}, env)
    expect(await run('export A=a; unset PATH SERVICE_NUMBER_7_PORT_8080_TCP_ADDR', { env })).toEqual(quiet(''))
    const show = 'echo "$A|$PATH|$SERVICE_NUMBER_7_PORT_8080_TCP_ADDR|$SERVICE_NUMBER_4999_PORT_8080_TCP_ADDR"'
    expect(await run(show, { env })).toEqual(quiet('a|||4999\n'))
  })

  test('a snapshot in format 1 is taken up', async () => {
    const { wrap, envFile, cwdFile } = shellSnapshotScripts(dir('old', 0o700))
    fs.writeFileSync(envFile, "unset GONE\nexport A='a\nb'\n", { mode: 0o600 })
    fs.writeFileSync(cwdFile, `${dir('there\n')}\n`, { mode: 0o600 })
    for (const _ of ['as it was', 'as it is saved now'])
      expect(await sh(wrap('echo "$A|$GONE|$PWD"'), { env: { GONE: 'x' } })).toEqual(quiet(`a\nb||${at('there\n')}\n`))
  })

  needs(shell[0], 'mounts')('a failing ls is named as the cause', async () => {
    const { wrap } = await started()
    const space = await mounts('mount --bind /bin/false "$1"', which('ls'))
    expect(await sh(wrap('echo ran'), space)).toMatchObject({
      stdout: 'ran\n',
      stderr: expect.stringMatching('ls failed'),
    })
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

needs()('the scripts use nothing that bash 3.2 lacks or gets wrong', () => {
  const { bootstrap, wrap, cleanup } = shellSnapshotScripts('/x/y')
  for (const script of [bootstrap, wrap('true'), cleanup])
    expect(script).not.toMatch(/command -p|@[QaAEP]\}|(declare|local) -\w*[Ang]|BASHPID|mapfile|readarray|;;?&|\|&|&>>/)
})

needs()('bad input is refused, and dispose leaves nothing', async () => {
  expect(() => shellSnapshotScripts('relative')).toThrow(/absolute/)
  for (const omit of [['A; id'], ['AWS_?'], 'TOKEN'])
    await expect(createShellSnapshot({ omit })).rejects.toMatchObject({ code: 'ERR_INVALID_ARGUMENT' })
  expect(() => shellSnapshotScripts('/x/y', { cwd: 'relative' })).toThrow(/absolute/)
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
