// What each refusal of the core says: what was found, why it is refused, and what fixes it.

import type { Stats } from 'node:fs'
import { codeOf, PrivateFsError } from '../errors.js'
import { changesOwner, type Facts, type Plan, permissions, userOf } from '../policy/decide.js'
import { declare, declareManaged, declareOwner } from '../policy/describe.js'
import type { Rule } from '../policy/mode.js'
import { type Policy, sharesWithGroup } from '../policy/policy.js'
import { isUnmapped } from '../sys/machine.js'
import { octal, quote } from '../text.js'
import type { Request } from './request.js'

const declareSkipChmod = (policy: Policy) => declare(policy, 'SKIP_CHMOD=1', 'skipChmod: true')

/** Only root may run chown. */
const byRoot = (caller: number, command: string): string => `${caller === 0 ? 'run' : 'have root run'} ${command}`

const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`

/** The commands that would carry out a plan by hand. */
function byHand({ path, caller }: Request, stat: Stats, plan: Plan): string {
  const owner = `${plan.uid ?? ''}${plan.gid === undefined ? '' : `:${plan.gid}`}`
  const commands = [
    plan.mode !== permissions(stat) && `chmod ${octal(plan.mode)}`,
    changesOwner(stat, plan) && `chown ${owner}`,
  ]
  const line = commands.flatMap((command) => (command ? `${command} ${quote(path)}` : [])).join(' && ')
  return stat.uid === caller ? `run ${line}` : byRoot(caller, line)
}

function typeOf(stat: Stats): string {
  if (stat.isDirectory()) return 'a directory'
  if (stat.isFile()) return 'a regular file'
  if (stat.isFIFO()) return 'a FIFO'
  return stat.isSocket() ? 'a socket' : 'a device'
}

export function wrongType(path: string, stat: Stats, directory: boolean): PrivateFsError {
  const found = `${quote(path)} is ${typeOf(stat)}, not ${directory ? 'a directory' : 'a regular file'}.`
  return new PrivateFsError('ERR_WRONG_TYPE', `${found} Use another path, or move it away.`, path)
}

export function leafLink({ path, follow }: Request): PrivateFsError {
  const fix =
    follow === 'if-asked' ? 'Remove it or, if it is meant to be one, pass followSymlinks: true.' : 'Remove it.'
  return new PrivateFsError('ERR_SYMLINK', `${quote(path)} is a symbolic link, which could lead anywhere. ${fix}`, path)
}

export function untrustedLink(path: string, link: Stats, caller: number): PrivateFsError {
  const found = `${quote(path)} is a symbolic link that uid ${link.uid} made to something that is not its own.`
  const adopt = isUnmapped(link.uid) ? 'make it anew' : byRoot(caller, `chown -h ${caller} ${quote(path)}`)
  const fix = `Remove it or, if you trust where it leads, ${adopt}.`
  return new PrivateFsError('ERR_SYMLINK', `${found} ${fix}`, path)
}

export function notUtf8(path: string): PrivateFsError {
  const message = `${quote(path)} is a link to a name that is not UTF-8, which Node can't spell. Rename its target.`
  return new PrivateFsError('ERR_INVALID_PATH', message, path)
}

export function beyondOwner(path: string, real: string, { policy }: Rule): PrivateFsError {
  const found = `${quote(path)} leads through a link to ${quote(real)}, where uid ${policy.owner?.uid} could not do this itself.`
  return new PrivateFsError(
    'ERR_SYMLINK',
    `${found} Remove the link, or point it at a place of that account's own.`,
    path,
  )
}

/** `shareable` says whether declaring a group's share would let the entry be used. */
export function foreignOwner(path: string, stat: Stats, { policy, caller }: Rule, shareable = false): PrivateFsError {
  if (isUnmapped(stat.uid)) {
    const message = `${quote(path)} belongs to an account outside this user namespace. Do this outside the namespace or, from there, give the entry to the account that runs this process.`
    return new PrivateFsError('ERR_FOREIGN_OWNER', message, path)
  }
  const found = `${quote(path)} belongs to uid ${stat.uid}, not to this process (uid ${caller}).`
  const chown = byRoot(caller, `chown ${userOf({ policy, caller })} ${quote(path)}`)
  const other = shareable ? `${declareManaged(policy)} if a group shares it on purpose` : 'move it away'
  const fix =
    caller === 0 && policy.owner?.uid === undefined && !sharesWithGroup(policy)
      ? `if that is the app's account, ${declareOwner(policy, stat.uid)}; otherwise ${chown}`
      : `${chown}, or ${other}`
  return new PrivateFsError('ERR_FOREIGN_OWNER', `${found} ${sentence(fix)}`, path)
}

export function ownedByServer({ path, policy }: Request, stat: Stats): PrivateFsError {
  const found = `${quote(path)} was given to uid ${stat.uid} as it was created, as a server that maps owners does.`
  return new PrivateFsError('ERR_FOREIGN_OWNER', `${found} If that is meant, ${declareOwner(policy, stat.uid)}.`, path)
}

export function cannotHandOver({ path, policy }: Rule & { path: string }): PrivateFsError {
  const found = `${quote(path)} is still root's: it could not be given to uid ${policy.owner?.uid}.`
  return new PrivateFsError(
    'ERR_FOREIGN_OWNER',
    `${found} Use a file system that allows chown, or start as that account.`,
    path,
  )
}

export function hardLink(req: Request, stat: Stats, plan: Plan): PrivateFsError {
  const { path } = req
  const found = `${quote(path)} has ${stat.nlink} hard links, and a new mode or owner would apply to all of them.`
  const fix = `Replace it with a copy, as writePrivateFile does, or if every link should change, ${byHand(req, stat, plan)}.`
  return new PrivateFsError('ERR_HARD_LINK', `${found} ${fix}`, path)
}

export function protectedPath(path: string, real = path): PrivateFsError {
  const found = `${quote(path)}${real === path ? '' : ` (really ${quote(real)})`} belongs to the system or is shared with other programs`
  const fix = 'Use a directory that only this app uses, such as /var/lib/<app> or ~/.<app>.'
  return new PrivateFsError('ERR_PROTECTED_PATH', `${found}, so its mode and owner are never changed. ${fix}`, path)
}

export const whyUnchanged = (denial: unknown): string =>
  denial ? `chmod failed with ${codeOf(denial)}` : 'its file system ignores chmod'

export function cannotProtect(path: string, stat: Stats, { policy, caller }: Rule, cause: unknown): PrivateFsError {
  const found = `${quote(path)} has mode ${octal(stat.mode)}, which lets other accounts in, and ${whyUnchanged(cause)}.`
  const notOurs = codeOf(cause) === 'EPERM' && stat.uid !== caller
  const first = notOurs ? `Have root run chown ${caller} ${quote(path)}` : 'Use a writable file system that keeps modes'
  const fix = `${first}, or ${declareSkipChmod(policy)} to accept the mode.`
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} ${fix}`, path, cause)
}

export function cannotKeepGroup({ path, caller }: Request, gid: number, cause: unknown): PrivateFsError {
  const found = `${quote(path)} is shared with group ${gid}, which this process cannot give to a replacement, so the same mode would open it to another group.`
  const fix = `Add this account to that group, or to give the bits to its own, ${byRoot(caller, `chgrp ${process.getegid?.()} ${quote(path)}`)}.`
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} ${fix}`, path, cause)
}

export function cannotKeepAcl(path: string): PrivateFsError {
  const found = `${quote(path)} or its directory has an ACL, and ls, cp and setfacl could not give a replacement the same, so the same mode could open it to other accounts.`
  const fix = 'Install the acl package and make the file readable to this account, or write it in place.'
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} ${fix}`, path)
}

export function wouldLockOut({ path, caller }: Request, old: Stats): PrivateFsError {
  const found = `${quote(path)} is meant for uid ${old.uid} alone, and a replacement would belong to this process (uid ${caller}).`
  const fix = `Write it as that account or, to take it over, ${byRoot(caller, `chown ${caller} ${quote(path)}`)}.`
  return new PrivateFsError('ERR_FOREIGN_OWNER', `${found} ${fix}`, path)
}

export function cannotKeepMode(path: string): PrivateFsError {
  const found = `${quote(path)} has a mode that its file system won't give to a replacement.`
  return new PrivateFsError('ERR_CANNOT_PROTECT', `${found} Write it in place, or remove it first.`, path)
}

export function planted(path: string, ancestor: string, stat: Facts): PrivateFsError {
  const found = `${quote(ancestor)} belongs to uid ${stat.uid} and stands in a world-writable directory, so anyone could have planted it.`
  const fix = 'Remove it, or use a path outside that directory.'
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} ${fix}`, path)
}

export function worldWritable(path: string, dir: string, danger: string): PrivateFsError {
  const found = `${quote(path)} lies under the world-writable ${quote(dir)}, where anyone could ${danger}.`
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} Use a directory that only you can write.`, path)
}

export function unpinnable(req: Request, stat: Stats, plan: Plan): PrivateFsError {
  const { path } = req
  const found = `${quote(path)} lies where another account could swap it, and without /proc root can't change it safely.`
  return new PrivateFsError(
    'ERR_UNSAFE_ANCESTOR',
    `${found} If it is what you expect, ${byHand(req, stat, plan)}.`,
    path,
  )
}

export function keepsChanging(path: string): PrivateFsError {
  const found = `${quote(path)} kept changing while it was checked.`
  return new PrivateFsError('ERR_UNSAFE_ANCESTOR', `${found} Use a directory that only you can write.`, path)
}

export function tooLarge(path: string, maxBytes: number): PrivateFsError {
  const message = `${quote(path)} is over the limit of ${maxBytes} bytes. Raise maxBytes if that is expected.`
  return new PrivateFsError('ERR_TOO_LARGE', message, path)
}
