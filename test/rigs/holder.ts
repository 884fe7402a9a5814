// Processes that take something from the library and then stay, until a test stops, wakes or kills them.

import fs from 'node:fs'
import { program, start } from './child.ts'
import { eventually } from './files.ts'

/** Starts `fn` in another process, and waits until it has returned. `signal` reaches the process in any namespace. */
export async function staying(options, fn, ...args) {
  const stay = `async (tools, ...args) => { setInterval(() => {}, 1000); return (${fn})(tools, ...args) }`
  const { child, output, done } = start(program(stay, args, options), options)
  await eventually(() => output.stdout.includes('\n') || child.exitCode !== null)
  const { value, message } = JSON.parse(output.stdout.split('\n')[0] || `{"message":${JSON.stringify(output.stderr)}}`)
  if (message !== undefined) throw new Error(message)
  const forks = options.prefix?.includes('--kill-child')
  const pid = forks ? Number(fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8')) : child.pid
  const signal = (name) => process.kill(pid, name)
  const kill = (name = 'SIGKILL') => signal(name) && done
  return { value, pid, output, signal, kill }
}

/** Holds the lock on `path`, and prints the code with which its signal aborts. */
export const holding = (options, path) =>
  staying(
    options,
    async ({ pfs }, path) => {
      const { signal } = await pfs.lockPrivateFile(path, { policy: pfs.resolvePolicy({ app: 'acme' }) })
      signal.onabort = () => console.log(signal.reason.code)
    },
    path,
  )

/** A pid namespace and a host name of its own. Node is pid 1 there, as it is in many containers. */
export const CONTAINER = {
  prefix: ['unshare', '-puf', '--mount-proc', '--kill-child', 'sh', '-c', 'hostname "h$(date +%N)"; exec "$@"', 'sh'],
}
