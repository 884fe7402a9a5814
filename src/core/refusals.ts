// What each refusal of the core says: what was found, why it is refused, and what fixes it.

import type { Stats } from 'node:fs'
import { codeOf, PrivateFsError } from '../errors.js'
import type { Rule } from '../policy/mode.js'
import { type Policy, variableName } from '../policy/policy.js'
import { octal, quote } from '../text.js'

/** How to declare a carve-out: by variable where the app has a name, else by option. */
export function declare({ app }: Policy, suffix: string, option: string): string {
  return app ? `set ${variableName(app, suffix)}` : `pass ${option} to resolvePolicy`
}

const declareManaged = (policy: Policy) => declare(policy, 'MANAGED=1', 'managed: true')
const declareSkipChmod = (policy: Policy) => declare(policy, 'SKIP_CHMOD=1', 'skipChmod: true')

function typeOf(stat: Stats): string {
  if (stat.isDirectory()) return 'a directory'
  if (stat.isFile()) return 'a regular file'
  if (stat.isFIFO()) return 'a FIFO'
  return stat.isSocket() ? 'a socket' : 'a device'
}

export function wrongType(path: string, stat: Stats, directory: boolean): PrivateFsError {
  const found = `${quote(path)} is ${typeOf(stat)}, not ${directory ? 'a directory' : 'a regular file'}.`
  return new PrivateFsError('ERR_WRONG_TYPE', `${found} Move it away or use another path.`, path)
}

export function leafLink(path: string): PrivateFsError {
  const fix = 'Remove it or, if it is meant to be one, pass followSymlinks: true or declare the name in openHome.'
  return new PrivateFsError('ERR_SYMLINK', `${quote(path)} is a symbolic link, which could lead anywhere. ${fix}`, path)
}

export function untrustedLink(path: string, link: Stats, caller: number): PrivateFsError {
  const found = `${quote(path)} is a symbolic link that uid ${link.uid} made to something that is not its own.`
  const fix = `Remove it or, if you trust where it leads, run chown -h ${caller} ${quote(path)}.`
  return new PrivateFsError('ERR_SYMLINK', `${found} ${fix}`, path)
}

export function beyondOwner(path: string, real: string, { policy }: Rule): PrivateFsError {
  const found = `${quote(path)} leads through a link to ${quote(real)}, where uid ${policy.owner?.uid} could not do this itself.`
  return new PrivateFsError('ERR_SYMLINK', `${found} Remove the link, or give that account its target.`, path)
}

export function foreignOwner(path: string, stat: Stats, { policy, caller }: Rule): PrivateFsError {
  const found = `${quote(path)} belongs to uid ${stat.uid}, not to this process (uid ${caller}).`
  const asRoot = `${declare(policy, `UID=${stat.uid}`, `owner: { uid: ${stat.uid} }`)} to act for that account`
  const shared = `${declareManaged(policy)} if a group shares it on purpose`
  const other = caller === 0 ? asRoot : policy.managed || policy.container ? 'move it away' : shared
  const fix = `Run chown ${policy.owner?.uid ?? caller} ${quote(path)}, or ${other}.`
  return new PrivateFsError('ERR_FOREIGN_OWNER', `${found} ${fix}`, path)
}

export function hardLink(path: string, stat: Stats): PrivateFsError {
  const found = `${quote(path)} has ${stat.nlink} hard links, and a new mode or owner would apply to all of them.`
  const fix = `Replace it with a copy, as writePrivateFile does, or run chmod go-rwx ${quote(path)} if every link is private.`
  return new PrivateFsError('ERR_HARD_LINK', `${found} ${fix}`, path)
}

export function protectedPath(path: string, real = path): PrivateFsError {
  const found = `${quote(path)}${real === path ? '' : ` (really ${quote(real)})`} belongs to the system or is shared with other programs`
  const fix = 'Use a directory that only this app uses, such as /var/lib/<app> or ~/.<app>.'
  return new PrivateFsError('ERR_PROTECTED_PATH', `${found}, so its mode and owner are never changed. ${fix}`, path)
}

export function cannotProtect(path: string, stat: Stats, { policy }: Rule, cause: unknown): PrivateFsError {
  const why = cause ? `chmod failed with ${codeOf(cause)}` : 'its file system ignores chmod'
  const found = `${quote(path)} has mode ${octal(stat.mode)}, which lets other accounts in, and ${why}.`
  const first = cause ? `Have uid ${stat.uid} run chmod go-rwx ${quote(path)}` : 'Use a file system that keeps modes'
  const fix = `${first}, or ${declareSkipChmod(policy)} to accept the mode.`
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} ${fix}`, path, cause)
}

export function cannotKeepGroup(path: string, gid: number, cause: unknown): PrivateFsError {
  const found = `${quote(path)} is shared with group ${gid}, which this process cannot give to a replacement, so the same mode would open it to another group.`
  const fix = `Add this account to that group, or run chgrp ${process.getegid?.()} ${quote(path)}.`
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} ${fix}`, path, cause)
}

export function planted(path: string, ancestor: string, stat: Stats): PrivateFsError {
  const found = `${quote(ancestor)} belongs to uid ${stat.uid} and stands in a world-writable directory, so anyone could have planted it.`
  const fix = 'Remove it, or use a path outside that directory.'
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} ${fix}`, path)
}

export function worldWritable(path: string, dir: string, danger: string): PrivateFsError {
  const found = `${quote(path)} lies under the world-writable ${quote(dir)}, where anyone could ${danger}.`
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} Use a directory that only you can write.`, path)
}

export function keepsChanging(path: string): PrivateFsError {
  const found = `${quote(path)} kept changing while it was checked.`
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} Use a directory that only you can write.`, path)
}

export function tooLarge(path: string, maxBytes: number): PrivateFsError {
  const message = `${quote(path)} is over the limit of ${maxBytes} bytes. Raise maxBytes if that is expected.`
  return new PrivateFsError('ERR_TOO_LARGE', message, path)
}
