import { fold } from '../sys/platform.js'
import { belongsTo, innerNames, isWithin, selectShared } from '../tree/select.js'

/** The names that an app declares, each a path inside its home. They may be symbolic links. */
export interface Declarations {
  /** Created or reconciled at startup. */
  dirs?: readonly string[]
  /** Reconciled at startup, if present. */
  files?: readonly string[]
  /** Owner-only under every policy, at startup and in every later call, and left out of exports. */
  secrets?: readonly string[]
  /** Read by other accounts on purpose: never audited or repaired. Write there with `writeSharedFile`. */
  shared?: readonly string[]
}

/** Answers what was declared about a tidy relative name. */
export class Names {
  readonly dirs: readonly string[]
  readonly files: readonly string[]
  readonly secrets: readonly string[]
  readonly shared: readonly string[]
  /** Every declared name, folded. */
  readonly declared: ReadonlySet<string>
  readonly #dir: string

  constructor(dir: string, declarations: Declarations) {
    this.#dir = dir
    this.dirs = innerNames(dir, 'dirs', declarations.dirs)
    this.files = innerNames(dir, 'files', declarations.files)
    this.secrets = innerNames(dir, 'secrets', declarations.secrets)
    this.shared = innerNames(dir, 'shared', declarations.shared)
    this.declared = new Set([...this.dirs, ...this.files, ...this.secrets, ...this.shared].map(fold))
  }

  isSecret(name: string): boolean {
    return this.secrets.some((secret) => belongsTo(fold(name), fold(secret)))
  }

  /** How many of the directories above `name` are a declared secret, or lie in one. */
  secretParents(name: string): number {
    let most = 0
    for (const secret of this.secrets) {
      if (isWithin(fold(name), fold(secret))) most = Math.max(most, name.split('/').length - secret.split('/').length)
    }
    return most
  }

  isShared(name: string): boolean {
    return this.shared.some((shared) => isWithin(fold(name), fold(shared))) && !this.isSecret(name)
  }

  leadsToShare(name: string): boolean {
    return this.shared.length > 0 && selectShared(this.#dir, this.shared).leadsTo(name)
  }
}
