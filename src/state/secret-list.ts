// The names that a home has written with `secret: true`, kept on disk so that any later export leaves them out.

import type { Stats } from 'node:fs'
import { type Request, readSync, request } from '../core/index.js'
import { PrivateFsError } from '../errors.js'
import { asManaged, type Policy } from '../policy/policy.js'
import * as sys from '../sys/fs.js'
import { ifAble } from '../sys/io.js'
import { canFlush, child, paths } from '../sys/platform.js'
import { quote } from '../text.js'
import { appendSync } from './append.js'

export const SECRET_LIST = '.private-fs-secrets'

const VERSION = 1

function nameIn(line: string): string | undefined {
  // Every second line is blank, and a parse that throws takes far longer than one that succeeds.
  if (line === '') return undefined
  const { version, name } = ifAble(() => JSON.parse(line)) ?? {}
  return version === VERSION && typeof name === 'string' ? name : undefined
}

const stampOf = (stat: Stats | undefined): string => (stat ? `${stat.ino} ${stat.size} ${stat.mtimeMs}` : '')

export class SecretList {
  readonly #path: string
  readonly #policy: Policy
  #names = new Set<string>()
  /** The first line that could not be understood. */
  #damagedAt: number | undefined
  /** The file as it was when it held just these names. */
  #seen: Stats | undefined

  constructor(dir: string, policy: Policy) {
    this.#path = child(dir, SECRET_LIST)
    this.#policy = policy
  }

  #request(policy: Policy): Request<object> {
    return { ...request(this.#path, 'file', { policy }), follow: 'never' }
  }

  /** Reads the file again if it has changed, and says whether it had. */
  #refresh(): boolean {
    const stat = sys.lstat(this.#path)
    if (stampOf(stat) === stampOf(this.#seen)) return false
    // Whoever made it, a list can only keep more out of an export.
    const text = stat ? String(readSync(this.#request(asManaged(this.#policy)))) : ''
    const lines = text.split('\n').map((line) => line.trim())
    const names = lines.map(nameIn)
    const damaged = lines.findIndex((line, i) => line !== '' && names[i] === undefined)
    this.#names = new Set(names.filter((name) => name !== undefined))
    this.#damagedAt = damaged < 0 ? undefined : damaged + 1
    this.#seen = stat
    return true
  }

  /** The names on the lines that can be understood. */
  knownNames(): ReadonlySet<string> {
    this.#refresh()
    return this.#names
  }

  /** The names, unless they are as they were at the last call. A list that can't be read is an error. */
  changedNames(): ReadonlySet<string> | undefined {
    const changed = this.#refresh()
    if (this.#damagedAt === undefined) return changed ? this.#names : undefined
    const found = `Line ${this.#damagedAt} of ${quote(this.#path)} is damaged or from a newer release, so a secret could be exported.`
    const fix = 'Declare any secret that the line may name, and then remove the line.'
    throw new PrivateFsError('ERR_INVALID_JSON', `${found} ${fix}`, this.#path)
  }

  /** It is flushed before the secret is written, so that no crash leaves the one without the other. */
  add(name: string): void {
    this.#refresh()
    if (this.#names.has(name)) return
    // The first newline keeps it apart from a line that a full disk cut short.
    const line = `\n${JSON.stringify({ version: VERSION, name })}\n`
    const sizeBefore = this.#seen?.size ?? 0
    const req = {
      ...this.#request(this.#policy),
      commonIn: sys.stat(paths.dirname(this.#path)),
      options: { fsync: canFlush },
    }
    appendSync(req, line)
    this.#names.add(name)
    const stat = sys.lstat(this.#path)
    // If nobody else has added to it, there is nothing to read again.
    if (stat?.size === sizeBefore + Buffer.byteLength(line)) this.#seen = stat
  }
}
