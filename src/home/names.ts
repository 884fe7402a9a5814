import { type Enclosure, trace } from '../core/index.js'
import type { Kind } from '../policy/mode.js'
import { SIDECAR } from '../state/databases.js'
import * as sys from '../sys/fs.js'
import { ifAble } from '../sys/io.js'
import { namesIn } from '../sys/list.js'
import { callerUid, fold, lazy } from '../sys/platform.js'
import { lineageOf, literals, matchesName, PathSet, patterns } from '../tree/patterns.js'
import { innerNames, joinNames, literalNames, pathInside, refuseBraces, selectShared } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'

/** The names that an app declares, each a path inside its home. Those without a pattern may be symbolic links. */
export interface Declarations {
  /** Created or narrowed at startup. */
  dirs?: readonly string[]
  /** Narrowed at startup, if present. */
  files?: readonly string[]
  /** Owner-only under every policy, at startup and in every later call, and left out of exports. They may be patterns. */
  secrets?: readonly string[]
  /** Read by other accounts on purpose: never audited or repaired. Write there with `writeSharedFile`. */
  shared?: readonly string[]
}

/** The names of which a name is a copy (`name.*`, `name~`) or a SQLite sidecar, and itself. */
function copiedFrom(path: string): string[] {
  const originals = [path, path.replace(SIDECAR, '')]
  for (let end = path.lastIndexOf('/') + 2; end < path.length; end++)
    if (path[end] === '.' || path[end] === '~') originals.push(path.slice(0, end))
  return originals
}

/** Answers what was declared about a tidy relative name. */
export class Names {
  readonly dirs: PathSet
  readonly files: PathSet
  readonly shared: readonly string[]
  /** The secrets that are no patterns. */
  readonly secrets: readonly string[]
  /** What stays out of an export, where a secret without a slash counts at any depth. */
  readonly unexported: readonly string[]
  /** Every name that was declared literally. Sorted, a directory comes before what is in it. */
  readonly all: readonly string[]
  readonly declared: PathSet
  /** The home, for a request about one of its names. */
  readonly enclosure: Enclosure
  /** What was declared, tidied. */
  readonly declarations: Readonly<Required<Declarations>>
  readonly #dir: string
  readonly #patterns: readonly string[]
  readonly #secrets: PathSet
  readonly #shared: PathSet

  constructor(dir: string, declarations: Declarations, recorded: readonly string[] = []) {
    const dirs = literalNames(dir, 'dirs', declarations.dirs)
    const files = literalNames(dir, 'files', declarations.files)
    const secrets = innerNames(dir, 'secrets', declarations.secrets)
    refuseBraces('secrets', secrets)
    const isBare = (i: number) => !/[/\\]./.test(declarations.secrets?.[i] ?? '')
    const anywhere = secrets.filter((_, i) => isBare(i))
    this.#dir = dir
    this.dirs = new PathSet(dirs)
    this.files = new PathSet(files)
    this.shared = [...new Set([...recorded, ...literalNames(dir, 'shared', declarations.shared)])]
    this.#shared = new PathSet(this.shared)
    this.secrets = literals(secrets)
    this.#patterns = patterns(secrets)
    this.#secrets = new PathSet([...secrets, ...patterns(anywhere).map((name) => `**/${name}`)])
    this.unexported = [...secrets, ...anywhere.map((name) => `**/${name}`)]
    this.all = [...new Set([...dirs, ...files, ...this.secrets, ...this.shared])].sort()
    this.declared = new PathSet(this.all)
    this.enclosure = { dir, kindOf: (real) => this.#kindOf(real) }
    const spelled = secrets.map((name, i) => (isBare(i) || name.includes('/') ? name : `./${name}`))
    this.declarations = Object.freeze({ dirs, files, secrets: spelled, shared: [...this.shared] })
  }

  /** Whether the name is a secret or a copy of one, as against lying in one. */
  namesSecret(name: string): boolean {
    return !this.#secrets.isEmpty && copiedFrom(name).some((each) => this.#secrets.has(each))
  }

  /** How many names from the end of the path the outermost secret on it stands, or -1 if there is none. */
  #secretDepth(name: string): number {
    if (this.#secrets.isEmpty) return -1
    const lineage = lineageOf(name)
    const index = lineage.findIndex((path) => this.namesSecret(path))
    return index < 0 ? -1 : lineage.length - 1 - index
  }

  isSecret(name: string): boolean {
    return this.#secretDepth(name) >= 0
  }

  /** Whether the name itself was declared a secret, which lets it be a link. */
  isLinkableSecret(name: string): boolean {
    return this.#secrets.names(name)
  }

  /** How many of the directories above `name` are a declared secret, or lie in one. */
  secretParents(name: string): number {
    return Math.max(this.#secretDepth(name), 0)
  }

  isShared(name: string): boolean {
    return !this.#shared.isEmpty && lineageOf(name).some((path) => this.#shared.has(path)) && !this.isSecret(name)
  }

  /** Returns a function that says what kind of directory a name is. The empty name is the home's. */
  directoryKinds(): (name: string) => Kind {
    if (this.#shared.isEmpty) return () => 'dir'
    const shares = lazy(() => selectShared(this.#dir, this.shared))
    return (name) => (name === '' ? 'dir' : shares().leadsTo(name) ? 'parentOfShare' : 'besideShare')
  }

  #kindOf(real: string): Kind {
    if (this.#shared.isEmpty) return 'dir'
    const home = trace(this.#dir, callerUid()).real
    const name = pathInside(real, home) === undefined ? pathInside(home, real) : ''
    return name === undefined ? 'besideShare' : this.directoryKinds()(name)
  }

  /** What the secrets' patterns match now, as far as that takes no walk: `**` counts as no directory. No link is passed. */
  matches(): string[] {
    const below = (parent: string, segment: string): string[] => {
      const at = pathOf(this.#dir, { relative: parent })
      const isPassable = (relative: string) =>
        this.declared.has(relative) ||
        ifAble(() => sys.lstat(pathOf(this.#dir, { relative })))?.isSymbolicLink() === false
      return (ifAble(() => namesIn(at)) ?? [])
        .filter((name) => matchesName(fold(segment), fold(name)))
        .map((name) => joinNames(parent, name))
        .filter(isPassable)
    }
    return this.#patterns.flatMap((pattern) => {
      const segments = pattern
        .replace(/\*\*$/, '*')
        .split('/')
        .filter((segment) => segment !== '**')
      return segments.reduce((found, segment) => found.flatMap((parent) => below(parent, segment)), [''])
    })
  }
}
