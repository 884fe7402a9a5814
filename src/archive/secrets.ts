// Which entries of one export are secrets or credentials: by name, by a home's list, or as another name of one.

import type { Stats } from 'node:fs'
import { type Request, trace } from '../core/index.js'
import { SecretList } from '../state/secret-list.js'
import * as sys from '../sys/fs.js'
import { identityOf } from '../sys/io.js'
import { child, fold, lazy, paths } from '../sys/platform.js'
import { caseless } from '../text.js'
import { nameOf, PathSet, parentOf } from '../tree/patterns.js'
import { joinNames, pathInside } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import { credentialSign, isParentOfStore, originalsOf } from './credentials.js'
import { ifFollowable } from './reader.js'

export type Sensitive = 'secret' | 'credential'

const flipCase = (path: string): string =>
  path.replace(/./gsu, (char) => (char === char.toLowerCase() ? char.toUpperCase() : char.toLowerCase()))

/** Paths and patterns in which `**` before one name is looked up as fast as a literal path. */
class Secrets {
  readonly paths: PathSet
  readonly #anywhere: PathSet

  constructor(secrets: readonly string[], foldCase: (path: string) => string) {
    const isName = (secret: string) => /^\*\*\/[^/]+$/.test(secret)
    this.paths = new PathSet(
      secrets.filter((secret) => !isName(secret)),
      foldCase,
    )
    this.#anywhere = new PathSet(
      secrets.filter(isName).map((secret) => secret.slice(3)),
      foldCase,
    )
  }

  has(parent: string, originals: readonly string[]): boolean {
    if (this.paths.isEmpty && this.#anywhere.isEmpty) return false
    return originals.some((name) => this.#anywhere.has(name) || this.paths.has(joinNames(parent, name)))
  }
}

export class Sensitivity {
  readonly #source: Request
  readonly #exact: Secrets
  readonly #caseless: Secrets
  /** By the path of the directory that each lies in. */
  readonly #lists = new Map<string, SecretList>()
  /** Where secrets and credentials really are, by real path and, for hard links, by identity. */
  readonly #targets = new Map<string, Sensitive>()
  readonly #inodes = new Map<string, Sensitive>()
  readonly #realSource = lazy(() => this.#trace(this.#source.path)?.real ?? '')
  #parent = { given: '', real: '', names: [] as string[] }

  constructor(source: Request, secrets: readonly string[]) {
    this.#source = source
    this.#exact = new Secrets(secrets, fold)
    this.#caseless = new Secrets(secrets, caseless)
  }

  /** Takes in the list of the directory at `dir`, a path from `root`, and returns the paths from there that may be new. */
  readList(dir: string, root = this.#source.path): string[] {
    const key = `${root}\0${dir}`
    const list = this.#lists.get(key) ?? new SecretList(paths.resolve(root, dir), this.#source.policy)
    this.#lists.set(key, list)
    const changed = list.changedNames()
    if (!changed) return []
    const names = [...changed].flatMap((name) => pathInside(root, paths.resolve(root, dir, name)) || [])
    for (const name of names) for (const { paths } of [this.#exact, this.#caseless]) paths.add(name)
    return names
  }

  #isSecret(path: string, originals: readonly string[]): boolean {
    const parent = parentOf(path)
    if (!this.#caseless.has(parent, originals)) return false
    // Another case is the same name only where the file system takes it so.
    return this.#exact.has(parent, originals) || sys.exists(pathOf(this.#source.path, { relative: flipCase(path) }))
  }

  /** By the entry's own path from the source, and its name. */
  byName(path: string, real: string, stat: Stats): Sensitive | 'suspect' | undefined {
    const name = nameOf(path)
    const originals = originalsOf(name, stat.isDirectory())
    if (this.#isSecret(path, originals)) return 'secret'
    const [realDir, realName] = [paths.dirname(real), paths.basename(real)]
    // The target of a followed link has two names.
    const actual = realName === name ? originals : originalsOf(realName, stat.isDirectory())
    for (const original of this.#targets.size > 0 ? actual : []) {
      const why = this.#targets.get(fold(child(realDir, original)))
      if (why) return why
    }
    const parent = this.#namesOfParent(parentOf(path), realDir)
    const sign = credentialSign(parent, name, originals)
    const other = realName === name ? 'no' : credentialSign(parent, realName, actual)
    return sign === 'yes' || other === 'yes' ? 'credential' : sign === 'no' && other === 'no' ? undefined : 'suspect'
  }

  /** The names that a directory goes by, as given and as it really is. Entries come a directory at a time. */
  #namesOfParent(given: string, real: string): string[] {
    if (this.#parent.given !== given || this.#parent.real !== real) {
      const names = [given, real].flatMap((each) => originalsOf(paths.basename(each).toLowerCase(), true))
      this.#parent = { given, real, names: [...new Set(names)].filter(isParentOfStore) }
    }
    return this.#parent.names
  }

  /** Whether a secret or a store could lie below a name. */
  leadsOn(path: string): boolean {
    return this.#exact.paths.leadsTo(path) || isParentOfStore(paths.posix.basename(path))
  }

  byInode(at: string, stat: Stats): Sensitive | undefined {
    return stat.isFile() && stat.nlink > 1 && this.#inodes.size > 0 ? this.#inodes.get(identityOf(at, stat)) : undefined
  }

  /** The app could not have stored anything behind a link that we may not follow. */
  #trace(path: string): ReturnType<typeof trace> | undefined {
    return ifFollowable(() => trace(path, this.#source.caller))
  }

  /** Notes what a sensitive name really is, and returns that. */
  note(path: string, why: Sensitive): Stats | undefined {
    const { real, stat } = this.#trace(path) ?? {}
    // A link to the source, or above it, does not make everything a secret.
    if (!real || (stat?.isDirectory() && pathInside(real, this.#realSource()) !== undefined)) return undefined
    if (!this.#targets.has(fold(real))) this.#targets.set(fold(real), why)
    if (stat?.isFile() && !this.#inodes.has(identityOf(real, stat))) this.#inodes.set(identityOf(real, stat), why)
    return stat
  }
}
