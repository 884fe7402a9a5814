import type { Stats } from 'node:fs'
import { absolute, isProtected, type Request, request, serve, trace } from '../core/index.js'
import { hasCode, systemError } from '../errors.js'
import { adoptOwner, homeDirectory } from '../home/directory.js'
import { inHome } from '../home/tree.js'
import { admittedBits, GROUP_AND_OTHER } from '../policy/mode.js'
import { type Policy, resolvePolicy, sharesWithGroup } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { runAsync } from '../sys/task.js'
import { octal, quote } from '../text.js'
import type { Progress } from '../tree/report.js'
import { scan } from '../tree/scan.js'
import { literalNames, selectShared } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import { AuditReport } from './report.js'
import { clearProgress, count, print, printJson, showProgress } from './terminal.js'

export interface AuditFlags {
  app?: string
  fix?: boolean
  exclude?: string[]
  force?: boolean
  strict?: boolean
  json?: boolean
}

/** Root acts for the directory's owner. If anyone could have planted it, the audit reports that owner instead. */
function policyFor(req: Request): Policy {
  try {
    return adoptOwner(req)
  } catch (error) {
    if (hasCode(error, 'ERR_UNSAFE_ANCESTOR')) return req.policy
    throw error
  }
}

/** Why a repair might break a share that the command can't know of. */
function shareWarning({ policy }: Request, stat: Stats, isHome: boolean): string | undefined {
  if (sharesWithGroup(policy)) return undefined
  // A home that others can enter but not list was made so on purpose, even if this shell lacks the app's variables.
  const bits = admittedBits(policy) || (isHome && (stat.mode & 0o005) === 0o001 ? stat.mode & GROUP_AND_OTHER : 0)
  return bits ? `The home mode ${octal(0o700 | bits)} lets other accounts in` : undefined
}

/** A misspelt --exclude would spare nothing. */
function checkExcluded(dir: string, paths: readonly string[]): void {
  const missing = paths.find((path) => !sys.lstat(path))
  if (missing)
    throw new Error(`--exclude names ${quote(missing)}, which does not exist. Give it as a path from ${quote(dir)}.`)
}

function fixCommandFor({ path, policy }: Request, exclude: readonly string[], ending: string): string {
  const words = [
    quote(path),
    ...(policy.app ? ['--app', policy.app] : []),
    ...exclude.flatMap((name) => ['--exclude', quote(`./${name}`)]),
  ]
  return `private-fs audit ${words.join(' ')} --fix${ending}`
}

/** Returns whether the tree is private. */
export async function audit(given: string | undefined, flags: AuditFlags): Promise<boolean> {
  const { app, fix = false, force, strict, json } = flags
  const isHome = app !== undefined
  if (fix && given === undefined && !isHome) throw new Error('--fix needs a directory or --app.')
  const declared = resolvePolicy({ app })
  const dir = isHome ? homeDirectory(given, declared) : absolute(given ?? '.')
  const policy = policyFor(request(dir, 'dir', { policy: declared }))
  const req = request(dir, 'dir', { policy })
  const { real, stat } = serve(req, () => trace(dir, req.caller))
  if (!stat) throw systemError('ENOENT', dir)
  const exclude = literalNames(dir, '--exclude', flags.exclude)
  const excluded = exclude.map((relative) => pathOf(dir, { relative }))

  const warning = force ? undefined : shareWarning(req, stat, isHome)
  const mustAsk = warning !== undefined && exclude.length === 0
  if (fix && mustAsk) {
    throw new Error(
      `${warning}, so something here may be shared on purpose. Name each shared path with --exclude, or pass --force to narrow everything.`,
    )
  }
  if (fix && warning) checkExcluded(dir, excluded)
  const ending = mustAsk ? '  # add --exclude for each shared path, or --force' : force ? ' --force' : ''
  const fixCommand = fix || isProtected(req, real, stat) ? undefined : fixCommandFor(req, exclude, ending)
  const text = json ? undefined : new AuditReport({ dir, policy, fixCommand, excluded })

  const onProgress = ({ scanned, total }: Progress) =>
    showProgress(`${count(scanned, 'entry', 'entries')} scanned, ${count(total, 'finding')}`)
  // Without --app this may be any directory at all, so root's files in it stay root's.
  const root = isHome ? inHome({ ...req, kind: 'home' }) : { ...req, keepsOwner: true }
  const job = { repair: fix, spared: selectShared(dir, exclude), onIssue: text?.onIssue, onChange: text?.onChange }
  const report = await runAsync(scan(root, { strict, maxFindings: text && 0, onProgress }, job), dir).finally(
    clearProgress,
  )
  if (text) print(text.lines(report))
  else printJson(report)
  return report.ok
}
