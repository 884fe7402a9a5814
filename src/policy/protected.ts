// The paths whose mode and owner we never change. Pure.

import type { Facts } from './decide.js'
import { STICKY } from './mode.js'
import type { Policy } from './policy.js'

/** A `system` path cannot be a home at all; a `common` one is used as it is. */
export type Tier = 'system' | 'common'

/** What the tiers depend on, besides the path. */
export interface Host {
  readonly platform: string
  /** Users' home directories and the temp directory, each as `comparable` spells it. */
  readonly homes: ReadonlySet<string>
  readonly temps: ReadonlySet<string>
}

const anyOf = (...patterns: string[]): RegExp => new RegExp(`^(?:${patterns.join('|')})$`)

const POSIX_SYSTEM = [
  '/(bin|dev|etc|home|lost\\+found|media|mnt|nix|opt|run|sbin|snap|srv|tmp|usr|var)?',
  '/(bin|sbin|lib(32|64|x32|exec)?|boot|proc|sys|nix/store|usr/(bin|sbin|lib[^/]*|share|include))(/[^]*)?',
  '/usr/(games|src|local(/(bin|etc|games|include|lib[^/]*|man|sbin|share|src|var))?)',
  '/var/(backups|cache|crash|db|empty|home|lib|local|lock|log|mail|opt|run|spool|tmp|www)',
  '/var/(cache|lib|log)/private',
  '/(var/)?run/(lock|secrets|shm|systemd|user)',
  '/dev/(fd|mqueue|pts|shm)',
  '/etc/(cron\\.d|default|opt|pam\\.d|pki|profile\\.d|security|ssh|ssl(/certs)?|sudoers\\.d|systemd(/system)?)',
  '/nix/var',
]
const MACOS_SYSTEM = [
  '/(applications|cores|library(/[^/]+)?|private|users|volumes|var/folders|opt/(homebrew|local))',
  '/system(/[^]*)?',
]
const WINDOWS_SYSTEM = [
  '/(program files( \\(x86\\))?|programdata|users)?',
  '/windows(/(?!(temp|systemtemp|system32/config/systemprofile|serviceprofiles/[^/]+)/)[^]*)?',
]

const SYSTEM: Readonly<Record<string, RegExp>> = {
  darwin: anyOf(...POSIX_SYSTEM, ...MACOS_SYSTEM),
  win32: anyOf(...WINDOWS_SYSTEM),
}
const OTHER_SYSTEM = anyOf(...POSIX_SYSTEM)

const USUAL_HOME = /^\/(root|var\/root|(var\/)?home\/[^/]+|users\/[^/]+|run\/user\/\d+)$/i
const USER_DIRECTORY =
  /\/(\.cache|\.config|\.local(\/(bin|share|state))?|desktop|documents|downloads|public_html|library(\/(application support|caches|logs|preferences))?|appdata(\/(local|locallow|roaming))?)$/i

/** One spelling for each absolute path: without case where the platform ignores it, and without drive or alias. */
export function comparable(path: string, platform: string): string {
  let spelled = path
  if (platform === 'win32') {
    spelled = path.toLowerCase().replaceAll('\\', '/')
    spelled = spelled.replace(/^(\/\/[?.]\/)?[a-z]:|^\/\/(\?\/unc\/)?[^/]+\/[^/]+/, '')
  } else if (platform === 'darwin') {
    spelled = path.toLowerCase().replace(/^(\/system\/volumes\/data(?=\/))?(\/private(?=\/(etc|tmp|var)(\/|$)))?/, '')
  }
  return spelled.replace(/\/+$/, '') || '/'
}

export const isSystemPath = (path: string, platform: string): boolean =>
  (SYSTEM[platform] ?? OTHER_SYSTEM).test(comparable(path, platform))

export function isUserHome(path: string, host: Host): boolean {
  const spelled = comparable(path, host.platform)
  return host.homes.has(spelled) || USUAL_HOME.test(spelled)
}

/** The tier of an absolute path. `entry` is what stands there now, if anything. */
export function tierOf(path: string, entry: Facts | undefined, container: boolean, host: Host): Tier | undefined {
  if (isSystemPath(path, host.platform)) return 'system'
  if (!entry) return undefined
  const spelled = comparable(path, host.platform)
  if (/^\/etc\/[^/]+$/.test(spelled)) return 'common'
  const inRoot = /^\/[^/]+$/.test(spelled)
  if ((entry.mode & 0o170000) !== 0o040000) return inRoot ? 'common' : undefined
  const common =
    (inRoot && !container) ||
    isUserHome(spelled.replace(USER_DIRECTORY, ''), host) ||
    isUserHome(spelled, host) ||
    host.temps.has(spelled) ||
    (entry.mode & STICKY) !== 0
  return common ? 'common' : undefined
}

export const isProtectedPath = (path: string, entry: Facts, policy: Policy, host: Host): boolean =>
  tierOf(path, entry, policy.container, host) !== undefined
