#!/usr/bin/env node
import { version } from '../../package.json'
import { hasCode } from '../errors.js'
import { util } from '../sys/platform.js'
import { printable, shown } from '../text.js'
import { audit } from './audit.js'
import { checkArchives } from './check-archives.js'
import { clearProgress, print } from './terminal.js'

const HELP = `Usage:
  private-fs audit [dir] [options]      Can another account read anything in dir?
  private-fs check-archives [dir]       Is there a *.tar.gz or *.tgz in dir?

dir defaults to the app's home with --app, and otherwise to the working directory.

Options for audit:
  --app <name>       Use the app's policy (<NAME>_MANAGED and so on) and its home
  --fix              Narrow what is open. Without it nothing is changed
  --exclude <path>   Leave this path in dir alone. May be repeated
  --force            With --fix: go ahead although dir looks shared
  --strict           Also fail on findings that a closed directory shields

Options for both:
  --json             Print the result as JSON
  -h, --help         Print this text
  -v, --version      Print the version

Exit status: 0 ok, 1 findings, 2 misuse or failure.`

const flag = { type: 'boolean' } as const
const COMMON = { json: flag, help: { ...flag, short: 'h' }, version: { ...flag, short: 'v' } } as const
const AUDIT = {
  app: { type: 'string' },
  exclude: { type: 'string', multiple: true },
  fix: flag,
  force: flag,
  strict: flag,
} as const

/** Returns false if there are findings. */
async function run(): Promise<boolean> {
  const { values, positionals } = util().parseArgs({ options: { ...COMMON, ...AUDIT }, allowPositionals: true })
  const [command, dir, ...extra] = positionals
  if (values.help || values.version) {
    print([values.help ? HELP : version])
    return true
  }
  if (extra.length > 0) throw new Error(`Expected one directory, and ${shown(extra[0])} is a second.`)
  if (command === 'audit') return audit(dir, values)
  if (command !== 'check-archives') {
    throw new Error(
      `${command === undefined ? 'No command' : `Unknown command ${shown(command)}`}. See private-fs --help.`,
    )
  }
  const misplaced = Object.keys(values).find((name) => name in AUDIT)
  if (misplaced) throw new Error(`--${misplaced} is an option of audit, not of check-archives.`)
  return checkArchives(dir ?? '.', values.json)
}

function fail(error: unknown): void {
  process.stderr.write(`private-fs: ${printable((error as Error).message.replaceAll('\n', ' '))}\n`)
  process.exitCode = 2
}

process.on('SIGINT', () => {
  clearProgress()
  process.exit(130)
})
// A reader such as `head` that has seen enough does not change the verdict.
process.stdout.on('error', (error) => hasCode(error, 'EPIPE') || fail(error))
process.stderr.on('error', () => {})

run().then((ok) => {
  process.exitCode ??= ok ? 0 : 1
}, fail)
