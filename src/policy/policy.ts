import { PrivateFsError } from '../errors.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { isWindows } from '../sys/platform.js'
import { octal, shown } from '../text.js'
import { isContainer } from './container.js'

/** Environment variables, such as `process.env`. */
export type Env = Readonly<Record<string, string | undefined>>

/** The account that entries are handed to, when the process may chown. */
export interface Owner {
  readonly uid?: number
  readonly gid?: number
}

/** What `resolvePolicy` takes. Each option beats its variable. */
export interface PolicyOptions {
  /** Names the variables: `my-app` reads `MY_APP_MANAGED` and so on. Without it no variable is read. */
  app?: string
  /** Default: `process.env`. */
  env?: Env
  /** A group shares the files on purpose: new entries follow the umask and existing ones are left. */
  managed?: boolean
  /** The files are on a container volume. `'auto'` asks `isContainer()`. */
  container?: boolean | 'auto'
  /** The file system has no working modes: existing entries are left and a mode that won't stick is excused. */
  skipChmod?: boolean
  /** The mode of the home and of new directories, such as `0o701` or `'0701'`. */
  homeMode?: number | string
  owner?: Owner
}

/** The carve-outs that someone declared. Frozen data; get one from `resolvePolicy`. */
export interface Policy {
  readonly app?: string
  readonly managed: boolean
  readonly container: boolean
  readonly skipChmod: boolean
  readonly homeMode?: number
  readonly owner?: Owner
  /** What `~` stands for in the environment that the policy came from. */
  readonly userHome?: string
  /** The creation mode for a library that makes its own files, such as a rotating log. It is for your information. */
  readonly fileMode: number
  /** The creation mode for a library that makes its own directories. */
  readonly dirMode: number
}

/** One option or variable: how to read its trimmed, lower-case text, and what to tell someone who got it wrong. */
interface Syntax<T> {
  parse(text: string): T | undefined
  expected: string
}

const BOOLEAN: Syntax<boolean> = {
  parse: (text) => (/^(1|true|yes|on)$/.test(text) ? true : /^(0|false|no|off)$/.test(text) ? false : undefined),
  expected: '1, true, yes or on, or 0, false, no or off',
}

const MANAGED: Syntax<boolean> = {
  parse: (text) => /^nix(os)?$/.test(text) || BOOLEAN.parse(text),
  expected: `nix, nixos, ${BOOLEAN.expected}`,
}

const CONTAINER: Syntax<boolean> = {
  parse: (text) => (text === 'auto' ? isContainer() : BOOLEAN.parse(text)),
  expected: `auto, ${BOOLEAN.expected}`,
}

const HOME_MODE: Syntax<number> = {
  parse(text) {
    // Optional setuid and setgid but no sticky bit; rwx for the owner; anything for the group; no write for others.
    const digits = /^(?:0o)?0*([246]?7[0-7][0145])$/.exec(text)?.[1]
    return digits === undefined ? undefined : Number.parseInt(digits, 8)
  },
  expected: 'an octal mode such as 0o701 or 0o2770 that gives the owner rwx and is neither world-writable nor sticky',
}

const ID: Syntax<number> = {
  // 2^32 - 1 is chown's "leave it as it is".
  parse: (text) => (/^\d+$/.test(text) && Number(text) < 2 ** 32 - 1 ? Number(text) : undefined),
  expected: 'a numeric id such as 1000',
}

function parse<T>(name: string, value: unknown, syntax: Syntax<T>): T | undefined {
  const text = String(value ?? '')
    .trim()
    .toLowerCase()
  if (text === '') return undefined
  const parsed = syntax.parse(text)
  if (parsed !== undefined) return parsed
  throw new PrivateFsError('ERR_INVALID_POLICY', `${name} is ${shown(value)}. Set it to ${syntax.expected}.`)
}

/** The app's name ends up in variable and directory names. */
export function appName(app: unknown): string {
  const name = typeof app === 'string' ? app.trim() : ''
  if (/^[a-z\d][\w.-]*$/i.test(name)) return name
  throw new PrivateFsError(
    'ERR_INVALID_POLICY',
    `app is ${shown(app)}. Start it with a letter or digit, followed by those, "-", "_" or ".".`,
  )
}

// A policy's own `fileMode` and `dirMode` only inform other libraries, so a changed copy of them widens nothing.
export const fileModeOf = ({ managed }: Pick<Policy, 'managed'>): number => (managed ? 0o666 : 0o600)
export const dirModeOf = ({ managed, homeMode = 0o700 }: Pick<Policy, 'managed' | 'homeMode'>): number =>
  managed ? 0o777 : homeMode

export const variableName = (app: string, suffix: string): string =>
  `${app.toUpperCase().replace(/\W/g, '_')}_${suffix}`

export const POLICY_OPTIONS: Schema<PolicyOptions> = {
  app: PARSED,
  env: PARSED,
  managed: PARSED,
  container: PARSED,
  skipChmod: PARSED,
  homeMode: PARSED,
  owner(_, owner) {
    if (typeof owner === 'object') return void readOptions<Owner>(owner ?? undefined, { uid: PARSED, gid: PARSED })
    throw new PrivateFsError('ERR_INVALID_POLICY', `The option owner is ${shown(owner)}. Set it to { uid, gid }.`)
  },
}

/**
 * Reads the carve-outs from the options and from `<APP>_MANAGED`, `_CONTAINER`, `_SKIP_CHMOD`, `_HOME_MODE`, `_UID`
 * and `_GID`. A value that it does not understand is `ERR_INVALID_POLICY`: a typo never switches protection off.
 */
export const resolvePolicy = (options?: PolicyOptions): Policy =>
  policyFrom(readDeclared(readOptions(options, POLICY_OPTIONS)))

/** Where a policy's carve-outs came from. */
export type PolicySource = 'options' | 'variables' | 'record' | 'default'

/** What someone has said. A carve-out that is absent here was not mentioned, which is not the same as switched off. */
export interface Declared extends Partial<Omit<Policy, 'fileMode' | 'dirMode'>> {
  readonly source: PolicySource
}

export function readDeclared(options: PolicyOptions): Declared {
  let source: PolicySource = 'default'
  const { env = process.env, owner } = options
  const app = options.app === undefined ? undefined : appName(options.app)
  function setting<T>(option: string, value: unknown, suffix: string, syntax: Syntax<T>): T | undefined {
    const given = parse(`The option ${option}`, value, syntax)
    if (given !== undefined && source === 'default') source = 'options'
    if (given !== undefined || app === undefined) return given
    const variable = variableName(app, suffix)
    const set = parse(variable, env[variable], syntax)
    if (set !== undefined) source = 'variables'
    return set
  }

  const mode = options.homeMode
  const modeText = typeof mode === 'number' && (mode & 0o7777) === mode ? `0o${octal(mode)}` : mode
  const homeMode = setting(
    typeof mode === 'number' ? `homeMode, the number ${mode},` : 'homeMode',
    modeText,
    'HOME_MODE',
    HOME_MODE,
  )
  const managed = setting('managed', options.managed, 'MANAGED', MANAGED)
  const uid = setting('owner.uid', owner?.uid, 'UID', ID)
  const gid = setting('owner.gid', owner?.gid, 'GID', ID)
  return {
    app,
    managed,
    container: setting('container', options.container, 'CONTAINER', CONTAINER),
    skipChmod: setting('skipChmod', options.skipChmod, 'SKIP_CHMOD', BOOLEAN),
    homeMode,
    owner: uid === undefined && gid === undefined ? undefined : Object.freeze({ uid, gid }),
    userHome: env[isWindows ? 'USERPROFILE' : 'HOME']?.trim() || undefined,
    source,
  }
}

export function policyFrom(declared: Declared): Policy {
  const { app, managed = false, container = false, skipChmod = false, homeMode, owner, userHome } = declared
  const [fileMode, dirMode] = [fileModeOf({ managed }), dirModeOf({ managed, homeMode })]
  return Object.freeze({ app, managed, container, skipChmod, homeMode, owner, userHome, fileMode, dirMode })
}

export const DEFAULT_POLICY: Policy = Object.freeze({
  managed: false,
  container: false,
  skipChmod: false,
  fileMode: 0o600,
  dirMode: 0o700,
})

/** The same policy with the managed row, for what is shared whatever else was declared. */
export const asManaged = (policy: Policy): Policy => ({ ...policy, managed: true, fileMode: 0o666, dirMode: 0o777 })

/** The same policy, for what stays the caller's own even when root acts for an account. */
export const withoutOwner = (policy: Policy): Policy => ({ ...policy, owner: undefined })

export const isHomeMode = (mode: unknown): boolean =>
  typeof mode === 'number' && HOME_MODE.parse(mode.toString(8)) === mode

/** A policy may have been copied, or sent to a worker, so it is known by what it holds. */
function isPolicy(policy: Policy): boolean {
  const { managed, container, skipChmod, homeMode } = Object(policy) as Policy
  const flags = typeof managed === 'boolean' && typeof container === 'boolean' && typeof skipChmod === 'boolean'
  return flags && (homeMode === undefined || isHomeMode(homeMode))
}

/** The policy that a caller passed, or the default row. */
export function policyOf({ policy = DEFAULT_POLICY }: { policy?: Policy }): Policy {
  if (isPolicy(policy)) return policy
  throw new PrivateFsError('ERR_INVALID_POLICY', `policy is ${shown(policy)}. Pass what resolvePolicy() returns.`)
}

export const hasCarveOut = (policy: Policy): boolean => policy.managed || policy.container || policy.skipChmod

/** Whether a group's access is meant, and its members may own entries. */
export const sharesWithGroup = (policy: Policy): boolean => policy.managed

/** Whether other accounts' entries may be used at all. */
export const toleratesOwners = (policy: Policy): boolean => policy.managed || policy.container

/** The same policy, for what no group shares even in a managed home. */
export const unmanaged = (policy: Policy): Policy => ({ ...policy, managed: false })
