// The file in which a home remembers its share, so that a run without the app's variables does not close it.

import type { Stats } from 'node:fs'
import {
  DESCRIPTOR,
  openAt,
  PendingFile,
  type Place,
  type Request,
  resolve,
  resolveDir,
  serve,
  within,
} from '../core/index.js'
import { codeOf, hasCode, PrivateFsError } from '../errors.js'
import { userOf } from '../policy/decide.js'
import { declaresShare } from '../policy/mode.js'
import { DEFAULT_POLICY } from '../policy/policy.js'
import { confirms, formatRecord, isAuthentic, parseRecord, recordFor, type ShareRecord } from '../policy/record.js'
import { RECORD } from '../state/names.js'
import * as sys from '../sys/fs.js'
import { closer, flushDirectory, ifThere } from '../sys/io.js'
import { canFlush, child, isWindows } from '../sys/platform.js'
import { runSync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import type { Finding } from '../tree/findings.js'

const MAX_BYTES = 16 * 1024 * 1024

const PROBLEMS = {
  damaged: 'is damaged',
  newer: 'is from a newer release',
  untrusted: "is not a file that only the home's owner and root can write",
  closed: 'is closed to this account',
}

/** What stands at the record's name, if anything does. */
export type FoundRecord = ShareRecord | keyof typeof PROBLEMS | undefined

export interface Remembered {
  readonly found?: FoundRecord
  /** The record, if it counts. */
  readonly record?: ShareRecord
}

function readAt(req: Request, home: Stats): FoundRecord {
  if (!sys.lstat(req.path)) return undefined
  using place = resolve(req, 'read')
  const { file, stat } = runSync(openAt(req, place, sys.O_RDONLY, DESCRIPTOR))
  using opened = closer(file)
  if (!isAuthentic(stat, home)) return 'untrusted'
  return stat.size > MAX_BYTES ? 'damaged' : parseRecord(sys.readStart(opened.fd, stat.size).toString())
}

/** A fault such as EIO is thrown, since going on without the record would close the share for good. */
export function readRecord(home: Request, stat: Stats): FoundRecord {
  const req = within({ ...home, policy: { ...DEFAULT_POLICY, owner: { uid: stat.uid } } }, RECORD)
  try {
    return serve(req, () => readAt(req, stat))
  } catch (error) {
    if (error instanceof PrivateFsError) return 'untrusted'
    if (hasCode(error, 'EACCES')) return sys.exists(req.path) ? 'closed' : undefined
    if (hasCode(error, 'ENOENT')) return undefined
    throw error
  }
}

/** The new file owes nothing to what has its name now, which anyone may have put there. */
function* write(req: Request, place: Place, record: ShareRecord): Task<void> {
  const rule: Request = { ...req, kind: 'record', commonIn: place.dir.stat }
  using file = new PendingFile(rule, place.dir.vacancy(RECORD), { fsync: canFlush, overwrite: true })
  yield* file.create()
  file.writeNow(Buffer.from(formatRecord(record)))
  yield* file.commit()
  if (canFlush) yield* flushDirectory(place.dir.at)
}

/** Returns whether the home now holds the record that it should. */
function* update(home: Request, { found, record }: Remembered, shared: readonly string[]): Task<boolean> {
  using dir = resolveDir(home.path, home, 'change')
  if (home.caller !== 0 && userOf(home) !== dir.stat.uid) return false
  const wanted = recordFor(home.policy, dir.stat, shared)
  const place = dir.place(RECORD)
  if (!wanted) {
    // A share that has ended must not come back with a later chmod.
    if (typeof found === 'object') ifThere(() => sys.unlink(place.at))
    return false
  }
  if (record && !confirms(wanted, dir.stat)) return true
  if (typeof found !== 'object' || formatRecord(found) !== formatRecord(wanted))
    yield* write(within(home, RECORD), place, wanted)
  return true
}

const removal = (home: Request): string => `rm -r ${quote(child(home.path, RECORD))}`

const about = (home: Request, problem: string, fix: string, remedy?: string): Finding => {
  const path = child(home.path, RECORD)
  const message = `${quote(path)}, the record of this home's share, ${problem}. ${fix}`
  return { path, code: 'unverified', exposure: 'shielded', message, ...(remedy && { remedy }) }
}

/** The finding for a record that could not be used. */
export function recordFindings(home: Request, found: FoundRecord): Finding[] {
  if (typeof found !== 'string' || (found === 'closed' && declaresShare(home.policy))) return []
  const problem = `${PROBLEMS[found]}, so it is not used`
  if (found === 'closed') return [about(home, problem, "Set the app's variables, or run this as the home's owner.")]
  const fix = "Remove it. If the home is shared, a start by its owner with the app's variables writes a new one."
  return [about(home, problem, fix, removal(home))]
}

/** Has the home's owner, or root, bring the record up to date. */
export function* keepRecord(home: Request, remembered: Remembered, shared: readonly string[]): Task<Finding[]> {
  const { found } = remembered
  if (isWindows || (found === undefined && !declaresShare(home.policy))) return []
  try {
    return (yield* update(home, remembered, shared)) ? [] : recordFindings(home, found)
  } catch (error) {
    const fix = "Until it can be, set the app's variables for every run, also under sudo."
    return [
      about(home, `could not be updated (${codeOf(error)})`, fix, found === 'untrusted' ? removal(home) : undefined),
    ]
  }
}
