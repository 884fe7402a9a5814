// Which directory the home is, and whose.

import type { Stats } from 'node:fs'
import { absolute, type PathLike, type Request, refusePlanted, request, userHomeOf } from '../core/index.js'
import { invalidPath, PrivateFsError } from '../errors.js'
import {
  appName,
  type Declared,
  type Env,
  type Owner,
  type Policy,
  type PolicySource,
  policyFrom,
  variableName,
} from '../policy/policy.js'
import { type Host, isUserHome } from '../policy/protected.js'
import { confirms, recall } from '../policy/record.js'
import * as sys from '../sys/fs.js'
import { isWindows, paths } from '../sys/platform.js'
import { shown } from '../text.js'
import { type Remembered, readRecord } from './record.js'

function expandTilde(path: string, policy: Policy, variable: string): string {
  if (!path.startsWith('~')) return path
  if (!/^~($|[/\\])/.test(path))
    throw invalidPath(path, 'starts with a ~name, which only a shell expands. Spell it out.')
  const home = userHomeOf(policy)
  if (home) return home + path.slice(1)
  throw invalidPath(path, `needs a home directory, and this account has none. Set ${variable} to an absolute path.`)
}

/** `dir`, else `<APP>_HOME`, else `~/.<app>`. */
export function homeDirectory(dir: PathLike | undefined, policy: Policy, env: Env = process.env): string {
  const app = appName(policy.app)
  const variable = variableName(app, 'HOME')
  const value = env[variable]?.trim()
  if (dir === undefined && value && /^["'$]/.test(value)) {
    const message = `${variable} is ${shown(value)}: no shell removed its quotes or expanded it. Set it to a plain path.`
    throw new PrivateFsError('ERR_INVALID_PATH', message, value)
  }
  const given = dir ?? (value || `~/.${app}`)
  return absolute(typeof given === 'string' ? expandTilde(given, policy, variable) : given)
}

/** The user's home directory that a missing path would be made in. */
function enclosingUserHome(real: string, host: Host): string | undefined {
  for (let dir = real; dir !== paths.dirname(dir); dir = paths.dirname(dir)) {
    if (isUserHome(dir, host) && sys.lstat(dir)?.uid) return dir
  }
  return undefined
}

/** Under sudo or `docker exec`, root acts for the account whose home this is. */
function ownerOf({ policy, caller, host }: Request, real: string, stat: Stats | undefined): Owner | undefined {
  if (caller !== 0 || policy.owner?.uid !== undefined) return policy.owner
  const enclosing = stat ? undefined : enclosingUserHome(real, host)
  const model = enclosing ? sys.lstat(enclosing) : stat
  return model?.uid ? Object.freeze({ uid: model.uid, gid: policy.owner?.gid ?? model.gid }) : policy.owner
}

/** The policy of one home. */
export interface HomePolicy extends Remembered {
  readonly policy: Policy
  readonly source: PolicySource
}

/** Adds what the home itself shows, its owner and its record, to what was declared. One that anyone could have planted is refused. */
export function homePolicy(dir: string, declared: Declared): HomePolicy {
  const req = request(dir, 'home', { policy: policyFrom(declared) })
  const { real, stat } = refusePlanted(req)
  if (isWindows) return { policy: req.policy, source: declared.source }
  const found = stat?.isDirectory() ? readRecord(req, stat) : undefined
  const record = stat && typeof found === 'object' && confirms(found, stat) ? found : undefined
  const recalled = record ? recall(declared, record) : declared
  return {
    policy: policyFrom({ ...recalled, owner: ownerOf(req, real, stat) }),
    source: recalled.source,
    found,
    record,
  }
}
