// Runs a function in another process, as any account, against the built package.

import { spawn } from 'node:child_process'
import path from 'node:path'
import { inject, onTestFinished } from 'vitest'

export const ALICE = { uid: 1000 }
export const BOB = { uid: 1001 }
export const ROOT = {}
export const TEAM = 2000

export const stage = () => inject('stage')
export const nodePath = () => inject('node')
export const cliPath = () => path.join(stage(), 'node_modules/private-fs/dist/cli.js')

/** Starts a program. `done` gives its status and output. */
export function start(
  argv,
  { uid = undefined, gid = uid, groups = [], prefix = [], env = {}, cwd = stage(), input = undefined } = {},
) {
  const membership = groups.length > 0 ? `--groups=${groups}` : '--clear-groups'
  const account = uid === undefined ? [] : ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, membership]
  const [program, ...args] = [...prefix, ...account, ...argv]
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
  })
  // A program may exit without reading its input.
  child.stdin?.on('error', () => {}).end(input)
  onTestFinished(() => void child.kill('SIGKILL'))
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  const done = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => resolve({ status, signal, ...output }))
  })
  return { child, output, done }
}

export const exec = (argv, options = {}) => start(argv, options).done

/** Runs a program that has to succeed, and returns its output. */
export async function must(argv, options = {}) {
  const { status, stdout, stderr } = await exec(argv, options)
  if (status !== 0) throw new Error(`${argv.join(' ')} exited with ${status}\n${stdout}${stderr}`)
  return stdout
}

/** `fn` travels as text, so it can use only its parameters: `{ pfs, fs, require, attempt }`, then `args`. */
export const program = (fn, args, { umask = 0o022, before = '', flags = [] } = {}) => [
  nodePath(),
  ...flags,
  '-e',
  `process.umask(${umask}); ${before}
  const attempt = async (call) => {
    try { return { value: await call() } } catch ({ code, message, path }) { return { code, message, path } }
  }
  const tools = { pfs: require('private-fs'), fs: require('node:fs'), require, attempt }
  attempt(() => (${fn})(tools, ...${JSON.stringify(args)})).then((result) => console.log(JSON.stringify(result)))`,
]

/** Gives `{ value }`, or the `{ code, message, path }` of what `fn` threw. */
export async function tryAs(options, fn, ...args) {
  return JSON.parse((await must(program(fn, args, options), options)).trim().split('\n').at(-1))
}

/** Gives the value of `fn`, which has to succeed. */
export async function runAs(options, fn, ...args) {
  const result = await tryAs(options, fn, ...args)
  if (result.message !== undefined) throw Object.assign(new Error(result.message), result)
  return result.value
}

/** The paths that the account can really read or list. */
export const readableBy = (account, ...paths) =>
  runAs(
    account,
    ({ fs }, paths) =>
      paths.filter((each) => {
        try {
          fs.closeSync(fs.openSync(each, 'r'))
          return true
        } catch (error) {
          if (error.code !== 'EACCES') throw error
          return false
        }
      }),
    paths,
  )
