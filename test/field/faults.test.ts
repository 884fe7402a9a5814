// strace fails, or kills the process at, each system call of an operation in turn.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { describe, expect } from 'vitest'
import { exec, program } from '../rigs/child.ts'
import { at, dir, file, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('strace', 'linux')
const TRACED = 'trace=%file,%desc,getdents64'
const NEW = 'n'.repeat(70_000)

const OPERATIONS = {
  'atomic write': {
    run: (pfs, dir) => pfs.writePrivateFile(`${dir}/target`, 'n'.repeat(70_000)),
    old: 'old',
    read: textOf,
  },
  'cache entry': {
    run: async (pfs, dir) => (await pfs.openMediaCache(dir)).write(new Blob(['n'.repeat(70_000)]).stream()),
    read: textOf,
  },
  export: {
    run: (pfs, dir) => pfs.exportArchive(`${dir}/../src`, { output: `${dir}/target` }),
    old: 'old',
    read: (path) => (textOf(path) === 'old' ? 'old' : execFileSync('tar', ['-xOf', path], { encoding: 'utf8' })),
  },
}

/** The first run loads every module, so that the second, between the marks, makes only the operation's own calls. */
const twice = (run) => `async ({ pfs, fs, attempt }, warm, dir) => {
  const open = () => fs.readdirSync('/proc/self/fd').length
  await (${run})(pfs, warm)
  const before = open()
  fs.existsSync('/mark')
  const { code } = await attempt(() => (${run})(pfs, dir))
  fs.existsSync('/mark')
  return { code, leaked: open() - before }
}`

/** A walk looks around whenever it has run for a while, which would shift the ordinals from run to run. */
const FROZEN_CLOCK = 'Date.now = ((now) => () => now)(Date.now());'

async function traced(name, operation, ...options) {
  dir(`${name}/warm`, 0o700)
  dir(`${name}/d`, 0o700)
  file(`${name}/src/a/f`, 0o644, { text: NEW })
  if (operation.old) for (const each of ['warm', 'd']) file(`${name}/${each}/target`, 0o600)
  const argv = program(twice(operation.run), [at(name, 'warm'), at(name, 'd')], { umask: 0, before: FROZEN_CLOCK })
  const result = await exec(['strace', '-fy', '-o', at(name, 'log'), ...options, ...argv], {
    env: { UV_THREADPOOL_SIZE: '1', UV_USE_IO_URING: '0' },
  })
  return { ...result, log: textOf(at(name, 'log')) }
}

/** The calls between the marks that touch the test's files, each with its ordinal in its thread, as strace counts. */
function callsIn(log) {
  const counts = new Map()
  let marks = 0
  return log.split('\n').flatMap((line) => {
    const [, thread, call] = /^(\d+) +(\w+)\(/.exec(line) ?? []
    const when = (counts.get(thread + call) ?? 0) + 1
    counts.set(thread + call, when)
    if (line.includes('"/mark"')) marks++
    return marks === 1 && call && (line.includes(at()) || line.includes('/proc/self/fd/')) ? [{ call, when, line }] : []
  })
}

describe.each(Object.entries(OPERATIONS))('%s', (_, operation) => {
  for (const fault of ['error=EIO', 'error=ENOSPC', 'error=EPERM', 'signal=KILL']) {
    test(`is wholly old or wholly new after ${fault} at any call`, async () => {
      const calls = callsIn((await traced('base', operation, '-e', TRACED)).log)
      let hits = 0
      async function check({ call, when, line }, i) {
        const { stdout, log } = await traced(
          `${i}`,
          operation,
          '-e',
          `trace=${call},access`,
          '-e',
          `inject=${call}:${fault}:when=${when}`,
        )
        const report = stdout ? JSON.parse(stdout).value : undefined
        const names = namesIn(at(`${i}/d`))
        const whole = names.filter((name) => !name.endsWith('.tmp')).map((name) => operation.read(at(`${i}/d`, name)))
        expect([[NEW], operation.old ? ['old'] : []], line).toContainEqual(whole)
        expect(at(`${i}/d`), line).toBePrivateTree()
        // The ordinal also counts in other threads, where the fault may hit Node's own plumbing instead.
        const [setUp, during = ''] = log.split('"/mark"')
        if (/INJECTED|killed by/.test(setUp) || !/INJECTED|killed by/.test(during)) return
        if (fault === 'signal=KILL') return void hits++
        if (!report && call === 'write') return
        hits++
        if (!report.code) expect(whole, line).toEqual([NEW])
        // A close that strace fails was never made, whereas the kernel frees the descriptor whatever it returns.
        if (call !== 'close') expect(report.leaked, line).toBe(0)
        expect(names, line).toHaveLength(whole.length)
      }
      const queue = [...calls.entries()]
      const worker = async () => {
        for (let next = queue.pop(); next; next = queue.pop()) await check(next[1], next[0])
      }
      await Promise.all([worker(), worker()])
      expect(hits).toBeGreaterThan(Math.max(8, calls.length * 0.8))
    })
  }
})

test('a write is flushed before its rename, and its directory after', async () => {
  const calls = callsIn((await traced('base', OPERATIONS['atomic write'], '-e', TRACED)).log).filter(({ call }) =>
    /^(write|fsync|rename)/.test(call),
  )
  expect(
    calls.map(({ call, line }) => `${call.slice(0, 6)} ${line.includes('.tmp') ? 'staged' : 'directory'}`),
  ).toEqual(['write staged', 'fsync staged', 'rename staged', 'fsync directory'])
})

test('a flush that fails is never reported as a success', async () => {
  for (const when of [1, 2]) {
    const argv = program(({ pfs }, path) => pfs.writePrivateFileSync(path, 'x'), [at('f')])
    const { stdout } = await exec(['strace', '-o', '/dev/null', '-e', `inject=fsync:error=EIO:when=${when}`, ...argv])
    expect([JSON.parse(stdout).code, fs.existsSync(at('f'))]).toEqual(['EIO', when === 2])
  }
})

test('an entry that is already right gets no chmod or chown', async () => {
  const twice = async ({ pfs }, dir) => {
    for (const _ of [1, 2]) {
      const home = await pfs.openHome({ app: 'acme', dir, dirs: ['logs'], secrets: ['auth.json'] })
      await home.writeFile('auth.json', 'x')
      await (await home.openFile('logs/log', 'a')).close()
      await home.reconcile()
    }
  }
  await exec(['strace', '-f', '-o', at('log'), '-e', 'trace=/chmod|chown', ...program(twice, [at('h')])])
  expect([textOf(at('h/auth.json')), textOf(at('log'))]).toEqual(['x', expect.not.stringMatching(/chmod|chown/)])
})
