import type { Stats } from 'node:fs'
import { absolute, isProtected, type Request, request, serve, trace } from '../core/index.js'
import { hasCode, systemError } from '../errors.js'
import { type HomePolicy, homeDirectory, homePolicy } from '../home/directory.js'
import { keepRecord, recordFindings } from '../home/record.js'
import { inHome } from '../home/tree.js'
import { declareManaged } from '../policy/describe.js'
import { admittedBits, declaresShare, GROUP_AND_OTHER } from '../policy/mode.js'
import { type Declared, policyFrom, readDeclared, sharesWithGroup } from '../policy/policy.js'
import { suspectedShare } from '../policy/record.js'
import * as sys from '../sys/fs.js'
import { runAsync, runSync } from '../sys/task.js'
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

/** If anyone could have planted the directory, nothing that it shows is believed, and the audit reports its owner. */
function policyFor(dir: string, declared: Declared): HomePolicy {
  try {
    return homePolicy(dir, declared)
  } catch (error) {
    if (hasCode(error, 'ERR_UNSAFE_ANCESTOR')) return { policy: policyFrom(declared), source: declared.source }
    throw error
  }
}

/** Why a repair might break a share that the command can't know of. `exclude` says whether naming paths settles that. */
interface Doubt {
  readonly text: string
  readonly exclude: boolean
}

function doubtOf(req: Request, stat: Stats, declared: Declared, recorded: readonly string[]): Doubt | undefined {
  const { policy } = req
  if (sharesWithGroup(policy) || recorded.length > 0) return undefined
  const suspected = declaresShare(policy) ? undefined : suspectedShare(declared, stat)
  if (suspected === 'group' && !req.onVolume) {
    const declare = policy.app ? declareManaged(policy) : "pass --app with the app's MANAGED variable set"
    const text = `The directory has mode ${octal(stat.mode)}, so group ${stat.gid} may share it on purpose. If it does, ${declare}; otherwise pass --force.`
    return { text, exclude: false }
  }
  const bits = admittedBits(policy) || (suspected === 'others' && policy.app ? stat.mode & GROUP_AND_OTHER : 0)
  const text = `The home mode ${octal(0o700 | bits)} lets other accounts in, so something here may be shared on purpose. Name each shared path with --exclude, or pass --force to narrow everything.`
  return bits ? { text, exclude: true } : undefined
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
  const declared = readDeclared({ app })
  const dir = isHome ? homeDirectory(given, policyFrom(declared)) : absolute(given ?? '.')
  const { policy, source, found, record } = policyFor(dir, declared)
  const req = request(dir, 'dir', { policy })
  const { real, stat } = serve(req, () => trace(dir, req.caller))
  if (!stat) throw systemError('ENOENT', dir)
  const exclude = literalNames(dir, '--exclude', flags.exclude)
  const recorded = record && declaresShare(policy) ? record.shared : []
  const pathsOf = (names: readonly string[]) => names.map((relative) => pathOf(dir, { relative }))

  // Without --app this may be any directory at all, so root's files in it stay root's.
  const root = isHome ? inHome({ ...req, kind: 'home' }) : { ...req, keepsOwner: true }
  const doubt = force ? undefined : doubtOf(root, stat, declared, recorded)
  const mustAsk = doubt !== undefined && !(doubt.exclude && exclude.length > 0)
  if (fix && mustAsk) throw new Error(doubt.text)
  if (fix) checkExcluded(dir, pathsOf(exclude))
  const hint = doubt?.exclude ? 'add --exclude for each shared path, or --force' : 'add --force if no group shares it'
  const ending = mustAsk ? `  # ${hint}` : force ? ' --force' : ''
  const fixCommand = fix || isProtected(req, real, stat) ? undefined : fixCommandFor(req, exclude, ending)
  const spared = [...exclude, ...recorded]
  const text = json ? undefined : new AuditReport({ dir, policy, source, fixCommand, excluded: pathsOf(spared) })

  const onProgress = ({ scanned, total }: Progress) =>
    showProgress(`${count(scanned, 'entry', 'entries')} scanned, ${count(total, 'finding')}`)
  const job = {
    repair: fix,
    spared: selectShared(dir, spared),
    knowsShares: recorded.length > 0,
    onIssue: text?.onIssue,
    onChange: text?.onChange,
  }
  const report = await runAsync(scan(root, { strict, maxFindings: text && 0, onProgress }, job), dir).finally(
    clearProgress,
  )
  // The command declares no names, so it only removes the record of a share that it has just ended.
  const ended = fix && !declaresShare(policy)
  const ofRecord = ended ? runSync(keepRecord(req, { found }, [])) : recordFindings(req, found)
  const ok = report.ok && !(strict && ofRecord.length > 0)
  const whole = { ...report, ok, total: report.total + ofRecord.length, findings: [...report.findings, ...ofRecord] }
  if (text) print(text.lines(whole))
  else printJson(isHome || record ? { ...whole, policySource: source } : whole)
  return ok
}
