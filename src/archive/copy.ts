// Copies a file or a tree, credentials included, for moving in from an old location.

import { checkType, type PathLike, type Request, request, resolve, serve, trace } from '../core/index.js'
import { asItIs, invalidPath, systemError } from '../errors.js'
import { CALLBACK, FLAG, PARSED, readOptions, type Schema } from '../options.js'
import { SECRET_LIST } from '../state/secret-list.js'
import { copy } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { runAsync, type Task } from '../sys/task.js'
import { type Selection, select } from '../tree/select.js'
import { Meter, type TransferResult } from './meter.js'
import { type BackupSqlite, type Member, Reader, type Sink } from './reader.js'
import { isLostAndFound, ownReason, type SkipReason } from './rules.js'
import type { Destination, StagedTree } from './staged-tree.js'
import { MOVE_OPTIONS, type MoveOptions, transfer } from './transfer.js'

/** What `copyPrivate` takes. */
export interface CopyOptions extends MoveOptions {
  /** Keeps all of the copy owner-only under every policy. */
  secret?: boolean
  /** Paths or patterns in the source that are not copied. */
  exclude?: Selection
  backupSqlite?: BackupSqlite
}

export const COPY_OPTIONS: Schema<CopyOptions> = {
  ...MOVE_OPTIONS,
  secret: FLAG,
  exclude: PARSED,
  backupSqlite: CALLBACK,
}

function sinkInto(tree: StagedTree, meter: Meter): Sink {
  return {
    directory(path, { mtimeMs }): undefined {
      tree.directory(path, mtimeMs)
      meter.count(1, 0)
    },
    link(path, { mtimeMs }, target): undefined {
      tree.link(path, target, mtimeMs)
      meter.count(1, 0)
    },
    *file(path, stat, fd, size) {
      // An empty file is not opened, and nothing is read from it.
      const copied = yield* tree.file(path, stat, (write) => copy(fd ?? -1, meter.counting(write), size))
      meter.count(1, 0)
      return copied === size
    },
  }
}

function* copyTree(source: Request, given: Destination, options: CopyOptions): Task<TransferResult> {
  const meter = new Meter(options)
  const exclude = select(source.path, 'exclude', options.exclude)
  using place = serve(source, () => resolve(source, 'read'))
  const stat = place.stat
  if (!stat) throw asItIs(systemError('ENOENT', source.path))
  if (!stat.isDirectory()) checkType(source, stat)
  // A directory that the caller names may be a trusted link, as an import's may. In a home, the declarations decide.
  const follows = stat.isDirectory() && !given.follows
  const destination: Destination = follows ? { req: { ...given.req, follow: 'yes' } } : given
  const target = trace(destination.req.path, source.caller).real
  if (target === place.real) throw invalidPath(destination.req.path, 'is the source itself. Copy it to another place.')

  function leftOut(member: Member): SkipReason | undefined {
    const { path, name, real } = member
    if (path === '') return undefined
    if (real === target || exclude.has(path)) return 'excluded'
    if (isLostAndFound(member)) return 'special-file'
    // The list of secrets goes along, so that an export of the copy leaves them out too.
    return name === SECRET_LIST ? undefined : ownReason(name)
  }
  return yield* transfer(destination, options, meter, (tree, scratch) =>
    new Reader({
      source,
      chooser: { leftOut },
      sink: sinkInto(tree, meter),
      meter,
      backupSqlite: options.backupSqlite,
      scratch,
    }).tree(place, stat),
  )
}

export function copyInto(source: PathLike, destination: Destination, options: CopyOptions): Promise<TransferResult> {
  const { path, policy } = destination.req
  return runAsync(copyTree(request(source, 'file', { policy, followSymlinks: true }), destination, options), path)
}

/**
 * Copies a file or a tree so that the copy has the policy's modes from its first byte. Links are copied as links, and
 * databases through `backupSqlite`. Nothing changes at the target until all has been copied.
 */
export function copyPrivate(source: PathLike, target: PathLike, given?: CopyOptions): Promise<TransferResult> {
  return promised(() => {
    const options = readOptions(given, COPY_OPTIONS)
    return copyInto(source, { req: { ...request(target, 'dir', options), follow: 'never' } }, options)
  })
}
