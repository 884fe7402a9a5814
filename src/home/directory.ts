// Which directory the home is, and whose.

import { absolute, type PathLike, type Request, refusePlanted, userHomeOf } from '../core/index.js'
import { invalidPath, PrivateFsError } from '../errors.js'
import { appName, type Env, type Policy, variableName } from '../policy/policy.js'
import { type Host, isUserHome } from '../policy/protected.js'
import * as sys from '../sys/fs.js'
import { isWindows, paths } from '../sys/platform.js'
import { shown } from '../text.js'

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

/** Under sudo or `docker exec`, root acts for the account whose home this is, unless anyone could have planted it. */
export function adoptOwner(req: Request): Policy {
  const { policy } = req
  const { real, stat } = refusePlanted(req)
  if (isWindows || req.caller !== 0 || policy.owner?.uid !== undefined) return policy
  const enclosing = stat ? undefined : enclosingUserHome(real, req.host)
  const model = enclosing ? sys.lstat(enclosing) : stat
  if (!model?.uid) return policy
  return Object.freeze({ ...policy, owner: Object.freeze({ uid: model.uid, gid: policy.owner?.gid ?? model.gid }) })
}
