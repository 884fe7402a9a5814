// What startup has to say about what it could not or may not fix.

import type { Stats } from 'node:fs'
import { isProtected, type Request, userHomeOf } from '../core/index.js'
import { codeOf, hasCode } from '../errors.js'
import { permissions } from '../policy/decide.js'
import { admittedBits, ENTER } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { peek } from '../sys/io.js'
import { realIfThere, withRealPath } from '../sys/machine.js'
import { isWindows } from '../sys/platform.js'
import { runSync } from '../sys/task.js'
import { quote } from '../text.js'
import type { Reach } from '../tree/exposure.js'
import { describe, type Finding, judge, type Standing } from '../tree/findings.js'
import { scan } from '../tree/scan.js'
import { pathInside } from '../tree/select.js'
import type { Names } from './names.js'
import { inHome, jobFor } from './tree.js'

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

/** Windows has no modes. A user's profile is closed to other accounts by its ACL, which what lies in it inherits. */
export function outsideProfile({ path, policy }: Request): Finding[] {
  const real = realIfThere(path)
  if (withRealPath(userHomeOf(policy)).some((profile) => pathInside(profile, real) !== undefined)) return []
  const message = `${quote(path)} is not checked: Windows has no mode bits, and it lies outside the user's profile. Move it there, or see to its ACL.`
  return [{ path, code: 'unverified', exposure: 'listable', message }]
}

/** A home mode that lets others in leaves each entry in the home, and on the way to a share, to its own mode. */
export function openEntries(home: Request, names: Names): Finding[] {
  if (!(admittedBits(home.policy) & ENTER)) return []
  const job = { ...jobFor(home, names, false), follows: undefined, onlyTowardsShares: true }
  try {
    const { findings } = runSync(scan(inHome(home), {}, job), home.path)
    return findings.filter(({ code, exposure }) => exposure !== 'shielded' && code !== 'stale-temp')
  } catch (error) {
    // A home that we may enter but not list is no reason not to start.
    return [{ path: home.path, code: 'unreadable', exposure: 'by-name', message: (error as Error).message }]
  }
}
