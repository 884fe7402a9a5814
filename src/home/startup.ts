// Brings the home and its declared names to the policy. Only the home itself can stop the app from starting.

import type { Stats } from 'node:fs'
import { protectionOf } from '../core/admit.js'
import { createDirectory } from '../core/directory.js'
import { reconcile } from '../core/reconcile.js'
import { declare, protectedPath } from '../core/refusals.js'
import { type Request, serve } from '../core/request.js'
import type { Outcome } from '../core/settle.js'
import { runSync } from '../core/task.js'
import { lstat, trace } from '../core/trace.js'
import { codeOf, hasCode } from '../errors.js'
import { fs, isWindows } from '../node.js'
import { permissions } from '../policy/decide.js'
import { GROUP_AND_OTHER, type Kind } from '../policy/mode.js'
import { isSystemPath } from '../policy/protected.js'
import { octal, quote } from '../text.js'
import { type Exposure, exposureOf, exposureOfRoot, inside, OUTSIDE } from '../tree/exposure.js'
import { describe, type Finding, openBits, problemOf } from '../tree/findings.js'
import { scan } from '../tree/scan.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'

const SEARCH = 0o011

const CODES: Readonly<Record<string, Finding['code']>> = {
  ERR_CANNOT_PROTECT: 'open-mode',
  ERR_FOREIGN_OWNER: 'foreign-owner',
  ERR_HARD_LINK: 'hard-link',
}

/** What stands at a path, through links, if that can be seen. It only feeds findings. */
function peek(path: string): Stats | undefined {
  try {
    return fs.statSync(path, { throwIfNoEntry: false })
  } catch {
    return undefined
  }
}

/** The finding for an entry that is still not right, if it is not. `error` is why, where something was refused. */
function findingFor(req: Request, exposure: (stat: Stats, bits: number) => Exposure, error?: unknown): Finding[] {
  const { path } = req
  const stat = peek(path)
  const code =
    stat && !isWindows && !hasCode(error, 'ERR_SYMLINK', 'ERR_WRONG_TYPE') ? problemOf(req, '', stat) : undefined
  const message = (error as Error | undefined)?.message
  if (stat && code) {
    const issue = { path, code, rule: req, stat, exposure: exposure(stat, openBits(req, stat) || GROUP_AND_OTHER) }
    const finding = describe(issue, protectionOf(req, fs.realpathSync(path), stat) !== undefined)
    return [message ? { ...finding, message } : finding]
  }
  if (!message) return []
  const mode = stat && permissions(stat)
  return [{ path, mode, code: CODES[codeOf(error) ?? ''] ?? 'unverified', exposure: 'shielded', message }]
}

function settleHome(req: Request): { outcome?: Outcome; findings: Finding[] } {
  const { real, stat } = trace(req.path, req.caller)
  if ([req.path, real].some((path) => isSystemPath(path, process.platform))) throw protectedPath(req.path, real)
  const exposure = (_: Stats, bits: number) => exposureOfRoot(bits)
  try {
    const outcome = createDirectory(req)
    const isPrivate = !((outcome.mode ?? 0) & GROUP_AND_OTHER) && outcome.action !== 'skipped'
    return { outcome, findings: isPrivate ? [] : findingFor(req, exposure) }
  } catch (error) {
    // A shared directory is used as it is, which is worth a word only if it is open.
    if (stat && hasCode(error, 'ERR_PROTECTED_PATH')) return { findings: findingFor(req, exposure) }
    if (stat && hasCode(error, 'ERR_CANNOT_PROTECT', 'ERR_SYMLINK'))
      return { findings: findingFor(req, exposure, error) }
    throw error
  }
}

/**
 * Root, run once on a volume, can't know whose it is and makes the directories its own. The service takes an empty
 * one back; one that holds something is reported.
 */
function reclaim(req: Request, stat: Stats | undefined): void {
  if (req.caller === 0 || stat?.uid !== 0 || !stat.isDirectory() || stat.mode & GROUP_AND_OTHER) return
  try {
    fs.rmdirSync(req.path)
  } catch (error) {
    const fix = `Run chown -R ${req.caller} ${quote(req.path)}, and ${declare(req.policy, `UID=${req.caller}`, 'owner')} when root runs the app.`
    throw Object.assign(
      new Error(`${quote(req.path)} is root's and closed to this process. ${fix}`, { cause: error }),
      { code: 'ERR_FOREIGN_OWNER' },
    )
  }
}

function settleName(home: Request, names: Names, name: string): Finding[] {
  const path = pathOf(home.path, { relative: name })
  const wanted = names.dirs.includes(name)
  const secret = names.isSecret(name)
  const directory = wanted || (!names.files.includes(name) && peek(path)?.isDirectory())
  const kind: Kind = !directory ? 'file' : names.leadsToShare(name) ? 'passage' : 'dir'
  const req: Request = { ...home, path, kind, secret }
  let linked = false
  function exposure(stat: Stats, bits: number): Exposure {
    const top = peek(home.path)
    // The home does not shield what a link leads to.
    return exposureOf(top && !linked ? inside(OUTSIDE, top) : OUTSIDE, stat, bits, home.policy.managed)
  }
  try {
    const before = serve(req, () => lstat(path))
    linked = before?.isSymbolicLink() === true
    if (names.isShared(name)) {
      if (wanted && !before)
        serve({ ...req, policy: { ...req.policy, managed: true, dirMode: 0o777 } }, createDirectory)
      return []
    }
    if (wanted) reclaim(req, before)
    else if (!before) return []
    const { reason } = serve(req, wanted ? createDirectory : reconcile)
    // What a carve-out leaves in the home was declared, and the home's own finding says if others can get there.
    const worthSaying = linked || reason === 'chmod-failed' || (secret && reason === 'foreign-owner')
    return reason && worthSaying ? findingFor(req, exposure) : []
  } catch (error) {
    return findingFor(req, exposure, error)
  }
}

function cutOffShares(home: Request, names: Names, { mode = 0, previousMode = 0 }: Outcome): Finding[] {
  if (!(previousMode & SEARCH) || mode & 0o001 || (mode & SEARCH) === (previousMode & SEARCH)) return []
  const fix = declare(home.policy, 'HOME_MODE=0701', 'homeMode')
  return names.shared.flatMap((relative) => {
    const path = pathOf(home.path, { relative })
    const stat = peek(path)
    const message = `${quote(path)} is shared, but the home went from ${octal(previousMode)} to ${octal(mode)}, which keeps other accounts out. To let them through, ${fix}.`
    return stat ? [{ path, mode: permissions(stat), code: 'unreadable', exposure: 'shielded', message } as const] : []
  })
}

/** A home mode that lets others in leaves each entry in the home to its own mode. */
function openEntries(home: Request, names: Names): Finding[] {
  const { policy } = home
  if (isWindows || policy.managed || !(policy.dirMode & SEARCH)) return []
  const job = {
    repair: false,
    home: true,
    maxDepth: 1,
    shared: names.shared,
    isSecret: (name: string) => names.isSecret(name),
  }
  const { findings } = runSync(scan(home, {}, job), home.path)
  return findings.filter(({ code, exposure }) => exposure !== 'shielded' && code !== 'stale-temp')
}

export function startUp(home: Request, names: Names): Finding[] {
  const { outcome, findings } = serve(home, settleHome)
  // Sorted, a directory comes before what is in it.
  for (const name of [...new Set([...names.dirs, ...names.files, ...names.secrets])].sort()) {
    findings.push(...settleName(home, names, name))
  }
  if (outcome) findings.push(...cutOffShares(home, names, outcome))
  const reported = new Set(findings.map(({ path }) => path))
  return findings.concat(openEntries(home, names).filter(({ path }) => !reported.has(path)))
}
