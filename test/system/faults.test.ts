// strace fails, or kills the process at, each system call of an operation in turn.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { describe, expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { tarOf } from '../rigs/archive.ts'
import { exec, program } from '../rigs/child.ts'
import { at, dir, file, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { ROUTES, takeRoute } from '../rigs/routes.ts'

const test = needs('strace', 'linux')
const TRACED = 'trace=%file,%desc,getdents64'
const MARK = 'the-second-run'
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
  update: {
    run: (pfs, dir) => pfs.updatePrivateFile(`${dir}/target`, () => 'n'.repeat(70_000)),
    old: 'old',
    read: textOf,
    again: (pfs, dir) => pfs.updatePrivateFile(`${dir}/target`, () => undefined, { signal: AbortSignal.timeout(5000) }),
  },
  export: {
    run: (pfs, dir) => pfs.exportArchive(`${dir}/../src`, { output: `${dir}/target` }),
    old: 'old',
    read: (path) => (textOf(path) === 'old' ? 'old' : execFileSync('tar', ['-xOf', path], { encoding: 'utf8' })),
  },
}

/**
 * A first run elsewhere loads every module, so that the second shows only the operation's own descriptors. Spare
 * descriptors give the first run other numbers, so that no path through /proc/self/fd is in both.
 */
const twice = ({ run }) => `async ({ pfs, fs, attempt }, root) => {
  const open = () => fs.readdirSync('/proc/self/fd').length
  await fs.promises.access('/')
  const spare = Array.from({ length: 16 }, () => fs.openSync('/dev/null'))
  await (${run})(pfs, root + '-warm/d')
  for (const fd of spare) fs.closeSync(fd)
  const before = open()
  fs.existsSync('/${MARK}')
  const { code, message } = await attempt(() => (${run})(pfs, root + '/d'))
  return { code, message, leaked: open() - before }
}`

/**
 * With fixed names and a stopped clock, every run makes the same calls on the same paths. The names hold the maker, so
 * each run poses as the same process, under a pid that no real one has.
 */
const REPEATABLE = `Date.now = ((now) => () => now)(Date.now()); process.uptime = () => 0;
  require('node:crypto').randomUUID = ((n) => () => String(n++).padStart(32, '0'))(0);
  Object.defineProperty(process, 'pid', { value: 4194305 });
  for (const [call, path, answer] of [
    ['readlinkSync', '/proc/thread-self', '4194305/task/4194305'],
    ['readFileSync', '/proc/4194305/task/4194305/stat', '4194305 (node) R' + ' 1'.repeat(20)],
  ]) {
    const real = require('node:fs')[call]
    require('node:fs')[call] = (given, ...rest) => (given === path ? answer : real(given, ...rest))
  }`

async function traced(name, operation, ...options) {
  for (const root of [name, `${name}-warm`]) {
    dir(`${root}/d`, 0o700)
    file(`${root}/src/a/f`, 0o644, { text: NEW })
    await operation.prepare?.(root)
    if (operation.old) file(`${root}/d/target`, 0o600)
  }
  const argv = program(twice(operation), [at(name)], { umask: 0, before: REPEATABLE })
  const env = { UV_THREADPOOL_SIZE: '1', UV_USE_IO_URING: '0' }
  const result = await exec(['strace', '-fy', '-o', at(`${name}.log`), ...options, ...argv], { env })
  return { ...result, log: textOf(at(`${name}.log`)) }
}

/** The operation's calls on its files, each with its ordinal in its thread, as strace counts; and those files. */
async function survey(operation, route) {
  takeRoute(route)
  const log = (await traced('base', operation, '-e', TRACED)).log.split(`"/${MARK}"`)[1]
  const names = [...new Set(log.match(new RegExp(`(?<=${at('base')}/)[\\w./-]+`, 'g')))]
  const held = [...new Set(log.match(/\/proc\/self\/fd\/\d+[\w./-]*/g))]
  const only = (root) => [...names.map((name) => at(root, name)), ...held].flatMap((path) => ['-P', path])
  const counts = new Map()
  const calls = (await traced('only', operation, ...only('only'))).log.split('\n').flatMap((line) => {
    const [, thread, call] = /^(\d+) +(\w+)\(/.exec(line) ?? []
    counts.set(thread + call, (counts.get(thread + call) ?? 0) + 1)
    return call ? [{ call, when: counts.get(thread + call), line }] : []
  })
  const rename = calls.findLast(({ call }) => call.startsWith('rename'))
  expect(rename.line.includes('"/proc/self/fd/') ? 'by descriptor' : 'by path').toBe(route)
  return { calls, only }
}

/** Checks each call in a run of its own, two at a time. */
async function inPairs(calls, check) {
  async function worker() {
    for (let next = calls.pop(); next; next = calls.pop()) await check(next, `run${calls.length}`, calls.length)
  }
  await Promise.all([worker(), worker()])
}

const SWEEPS = Object.entries(OPERATIONS).flatMap(([name, operation]) =>
  ROUTES.map((route) => [name, route, operation]),
)

describe.each(SWEEPS)('%s, %s', (_, route, operation) => {
  for (const fault of ['error=EIO', 'error=ENOSPC', 'error=EPERM', 'signal=KILL']) {
    test(`is wholly old or wholly new after ${fault} at any call`, async () => {
      const { calls, only } = await survey(operation, route)
      expect(calls.length).toBeGreaterThan(5)
      async function check({ call, when, line }, name) {
        const { stdout, log } = await traced(
          name,
          operation,
          ...only(name),
          '-e',
          `inject=${call}:${fault}:when=${when}`,
        )
        expect(log, line).toMatch(/INJECTED|killed by/)
        const strays = namesIn(at(name, 'd')).filter((each) => each.startsWith('.'))
        // A failure leaves nothing, unless it was the removal that failed.
        if (fault !== 'signal=KILL' && !/^(rmdir|unlink)/.test(call)) expect(strays, line).toEqual([])
        await operation.again?.(pfs, at(name, 'd'))
        const names = namesIn(at(name, 'd'))
        const whole = names.filter((each) => !each.startsWith('.')).map((each) => operation.read(at(name, 'd', each)))
        expect([[NEW], operation.old ? ['old'] : []], line).toContainEqual(whole)
        expect(at(name, 'd'), line).toBePrivateTree()
        if (fault === 'signal=KILL') return

        const { code, leaked } = JSON.parse(stdout).value
        if (!code) expect(whole, line).toEqual([NEW])
        // A close that strace fails was never made, whereas the kernel frees the descriptor whatever it returns.
        if (call !== 'close') expect(leaked, line).toBe(0)
      }
      await inPairs(calls, check)
    })
  }
})

const IMPORT = {
  run: (pfs, dir) => pfs.importArchive(`${dir}/../a.tar`, dir, { overwrite: true }),
  old: 'old',
  prepare: (root) =>
    file(`${root}/a.tar`, 0o600, { text: tarOf(['x/a/f', { text: 'new' }], ['x/target', { text: 'new' }]) }),
}

describe.each(ROUTES)('import, %s', (route) => {
  for (const fault of ['error=EIO', 'signal=KILL']) {
    test(`leaves the target as it was after ${fault} at any call, unless it was moving, and a second run finishes`, async () => {
      const { calls, only } = await survey(IMPORT, route)
      const moving = calls.findIndex(({ call }) => call.startsWith('rename'))
      async function check({ call, when, line }, name, index) {
        const { stdout } = await traced(name, IMPORT, ...only(name), '-e', `inject=${call}:${fault}:when=${when}`)
        const state = () =>
          namesIn(at(name, 'd')).flatMap((each) =>
            each.startsWith('.') ? [] : textOf(at(name, 'd', each === 'a' ? 'a/f' : each)),
          )
        const { code, message, leaked } =
          fault === 'signal=KILL' ? { code: 'killed', leaked: 0 } : JSON.parse(stdout).value
        const mayHaveMoved = code === 'killed' ? index > moving : /moving was under way/.test(message)
        if (!mayHaveMoved) expect(state(), line).toEqual(code ? ['old'] : ['new', 'new'])
        if (call !== 'close') expect(leaked, line).toBe(0)
        expect(at(name, 'd'), line).toBePrivateTree()
        await IMPORT.run(pfs, at(name, 'd'))
        expect({ state: state(), names: namesIn(at(name, 'd')) }, line).toEqual({
          state: ['new', 'new'],
          names: ['a', 'target'],
        })
      }
      await inPairs(calls, check)
    })
  }
})

for (const route of ROUTES) {
  test(`a write ${route} is flushed before its rename, and its directory after`, async () => {
    const { calls } = await survey(OPERATIONS['atomic write'], route)
    expect(
      calls
        .filter(({ call }) => /^(write|fsync|rename)/.test(call))
        .map(({ call, line }) => `${call.slice(0, 6)} ${line.includes('.tmp') ? 'staged' : 'directory'}`),
    ).toEqual(['write staged', 'fsync staged', 'rename staged', 'fsync directory'])
  })
}

test('a write flushes the directories that it had to make, also through a home', async () => {
  const writes = async ({ pfs }, root) => {
    await pfs.writePrivateFile(`${root}/a/b/f`, 'x')
    pfs.openHomeSync({ app: 'acme', dir: `${root}/h`, secrets: ['keys'] }).writeFileSync('keys/k', 'x')
    await pfs.writePrivateFile(`${root}/a/b/unflushed/f`, 'x', { fsync: false })
  }
  await exec(['strace', '-fy', '-o', at('log'), '-e', 'trace=fsync', ...program(writes, [dir('root')])])
  const flushed = [...textOf(at('log')).matchAll(/fsync\(\d+<(.*?)>/g)].map((match) => match[1])
  expect(flushed.filter((path) => !path.endsWith('.tmp')).sort()).toEqual(
    ['', 'a', 'a/b', 'h', 'h/keys'].map((name) => at('root', name)),
  )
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
