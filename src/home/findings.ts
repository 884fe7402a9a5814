// What startup has to say about what it could not or may not fix.

import type { Stats } from 'node:fs'
import { isProtected, type Request } from '../core/index.js'
import { codeOf, hasCode } from '../errors.js'
import { permissions } from '../policy/decide.js'
import { declare } from '../policy/describe.js'
import { admittedBits } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { peek } from '../sys/io.js'
import { isWindows } from '../sys/platform.js'
import { runSync } from '../sys/task.js'
import { octal, quote } from '../text.js'
import type { Reach } from '../tree/exposure.js'
import { describe, type Finding, judge, type Standing } from '../tree/findings.js'
import { scan } from '../tree/scan.js'
import { pathOf } from '../tree/walk.js'
import type { Names } from './names.js'
import { inHome, jobFor } from './tree.js'

const SEARCH = 0o011

const CODES: Readonly<Record<string, Finding['code']>> = {
  ERR_CANNOT_PROTECT: 'open-mode',
  ERR_FOREIGN_OWNER: 'foreign-owner',
  ERR_HARD_LINK: 'hard-link',
}

function standingOf(req: Request, stat: Stats): Standing | undefined {
  if (sys.lstat(req.path)?.isSymbolicLink()) return 'link'
  return isProtected(req, sys.realpath(req.path), stat) ? 'protected' : undefined
}

/** The finding for an entry that is still not right, if it is not. `error` is why, where something was refused. */
export function findingFor(req: Request, reach: Reach | undefined, error?: unknown): Finding[] {
  const { path } = req
  const stat = peek(path)
  const judged = stat && !isWindows && !hasCode(error, 'ERR_SYMLINK', 'ERR_WRONG_TYPE')
  const issue = judged ? judge(req, { stat }, reach) : undefined
  const message = (error as Error | undefined)?.message
  if (issue) {
    const finding = describe({ ...issue, standing: standingOf(req, issue.stat) })
    return [message ? { ...finding, message } : finding]
  }
  if (!message) return []
  const mode = stat && permissions(stat)
  return [{ path, mode, code: CODES[codeOf(error) ?? ''] ?? 'unverified', exposure: 'shielded', message }]
}

/** The shared names that others could reach before the home was narrowed, and now can't. */
export function cutOffShares(home: Request, names: Names, previousMode: number, mode = previousMode): Finding[] {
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
export function openEntries(home: Request, names: Names): Finding[] {
  if (isWindows || !(admittedBits(home.policy) & SEARCH)) return []
  const job = { ...jobFor(home, names, false), follows: undefined, maxDepth: 1 }
  try {
    const { findings } = runSync(scan(inHome(home), {}, job), home.path)
    return findings.filter(({ code, exposure }) => exposure !== 'shielded' && code !== 'stale-temp')
  } catch (error) {
    // A home that we may enter but not list is no reason not to start.
    return [{ path: home.path, code: 'unreadable', exposure: 'by-name', message: (error as Error).message }]
  }
}
