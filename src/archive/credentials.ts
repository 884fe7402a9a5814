// What a name or a file's first bytes say about it holding a credential. Pure.

import { util } from '../sys/platform.js'

/** Well-known credential stores, at any depth and in any letter case. */
export const STORES: readonly string[] = [
  ...['auth.json', 'credentials.json', '.credentials.json', 'oauth_creds.json', 'application_default_credentials.json'],
  ...[
    '.env',
    '.envrc',
    '.netrc',
    '_netrc',
    '.npmrc',
    '.pypirc',
    '.git-credentials',
    '.pgpass',
    '.my.cnf',
    '.s3cfg',
    '.boto',
  ],
  ...['.vault-token', '.dockercfg', 'rclone.conf', 'credentials.tfrc.json'],
  ...['.ssh', '.aws', '.azure', '.gnupg', '.kube', '.password-store', '.config/gcloud'],
  ...[
    '.docker/config.json',
    'gh/hosts.yml',
    'glab-cli/config.yml',
    'huggingface/token',
    '.aws/credentials',
    '.gem/credentials',
    '.cargo/credentials',
  ],
]

const IN_STORES = new Set(STORES)

/** What people add to a name when they set a file or a directory aside. */
const SET_ASIDE = /^(bak|backup|old|orig|copy|save|\d)/i

const PARENTS = new Set(STORES.flatMap((store) => store.split('/').slice(0, -1)))

/** The directories in which a store has a name that is otherwise an ordinary one. */
export const isParentOfStore = (name: string): boolean => PARENTS.has(name.toLowerCase())

const TEMPLATE = /^\.env\.(example|sample|template)$/i

/** The names that environments give these two, beyond those of a copy: `.env_prod`, `google-auth.json`. */
const ENV_FILE = /^\.env(rc)?([^a-z].*)?$|\.env$/is
const AUTH_JSON = /(^|[^a-z])auth([^a-z].*)?\.json$/is

/**
 * A name, and those of the files of which it could be a copy: `token.json.bak`, `token.json-2`, `token.bak.json`, or
 * an editor's `.token.json.swp` and `#token.json#`. A directory is a copy by `name.*`, `name~` or `name-old` and its like.
 */
export function originalsOf(name: string, isDirectory: boolean): string[] {
  const bare = name.replace(/^\.(.+)\.sw[a-p]$|^#(.+)#$/s, '$1$2')
  const originals = bare === name ? [name] : [name, bare]
  const cuts: number[] = []
  for (let end = 1; end <= bare.length; end++) {
    const mark = bare[end]
    if (mark !== undefined && !'.~- '.includes(mark)) continue
    if (isDirectory && mark === '-' && !SET_ASIDE.test(bare.slice(end + 1))) continue
    if (mark !== undefined && mark !== ' ') originals.push(bare.slice(0, end))
    const dot = cuts.at(-1)
    if (!isDirectory && dot !== undefined && bare[dot] === '.') {
      for (const cut of cuts.slice(0, -1)) originals.push(bare.slice(0, cut) + bare.slice(dot, end))
    }
    cuts.push(end)
  }
  return originals
}

const isAuthCopy = (name: string): boolean =>
  /^auth\.json$/i.test(name) || (/^auth[.~ (-]+/i.test(name) && SET_ASIDE.test(name.replace(/^auth[.~ (-]+/i, '')))

/** `suspect` is JSON that merely has "auth" in its name, so its keys decide. `parents` are the names of its directory. */
export function credentialSign(
  parents: readonly string[],
  name: string,
  originals: readonly string[],
): 'yes' | 'suspect' | 'no' {
  if (TEMPLATE.test(name)) return 'no'
  const isSuspect = AUTH_JSON.test(name) && !isAuthCopy(name)
  for (const each of originals) {
    const original = each.toLowerCase()
    const isAuth = AUTH_JSON.test(original)
    if (isAuth && isSuspect) continue
    if (
      isAuth ||
      ENV_FILE.test(original) ||
      IN_STORES.has(original) ||
      parents.some((parent) => IN_STORES.has(`${parent}/${original}`))
    )
      return 'yes'
  }
  return isSuspect ? 'suspect' : /(^|[^a-z])auth([^a-z].*)?\.json[^a-z]/is.test(name) ? 'yes' : 'no'
}

export const isPrivateKey = (start: Buffer): boolean =>
  /^(\xef\xbb\xbf)?\s*(-----BEGIN [A-Z\d ]*PRIVATE KEY|PuTTY-User-Key-File-)/.test(start.toString('latin1'))

const SECRET_KEY = /(token|key|secret|password|passwd|passphrase|refresh|credential|authorization|cookie)s?(?![a-z])/

/** What a JSON Schema says about a property, which is no value of it. */
const DESCRIBES = /^(type|title|description|format|pattern|\$ref|\$comment|required|enum)$/

const namesSecret = (key: string): boolean => SECRET_KEY.test(key.replace(/(?<=[a-z\d])(?=[A-Z])/g, '_').toLowerCase())

function holdsSecret(value: unknown, underSecretKey: boolean): boolean {
  if (typeof value === 'string') return underSecretKey && value !== ''
  if (typeof value !== 'object' || value === null) return false
  return Object.entries(value).some(([key, inner]) =>
    holdsSecret(inner, namesSecret(key) || (underSecretKey && !DESCRIBES.test(key))),
  )
}

/** Whether any key names a token, key, secret or password and holds text. What is not JSON can't be cleared. */
export function mayHoldCredential(bytes: Buffer): boolean {
  try {
    return holdsSecret(JSON.parse(new (util().TextDecoder)().decode(bytes)), false)
  } catch {
    return true
  }
}
