import {
  afterWrites,
  OPTIONS,
  type Options,
  type Outcome,
  type PathLike,
  PendingFile,
  type Request,
  reconcilePath,
  refusePlanted,
  refuseWorldWritable,
  request,
  resolveWithParents,
  serve,
} from '../core/index.js'
import { hasCode, invalidPath } from '../errors.js'
import { readOptions } from '../options.js'
import { SIDECARS } from '../state/databases.js'
import * as sys from '../sys/fs.js'
import { promised } from '../sys/loop.js'
import { paths } from '../sys/platform.js'
import { runSync, type Task } from '../sys/task.js'

/** The file is closed before it gets its name, because closing it later would drop another thread's locks. */
function* createEmpty(req: Request): Task<Outcome> {
  using place = resolveWithParents(req)
  using file = new PendingFile(req, place, { fsync: false, overwrite: false })
  yield* file.create()
  return yield* file.commitNew()
}

function create(req: Request): Outcome {
  try {
    return runSync(createEmpty(req), req.path)
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return reconcilePath(req, 'write')
    throw error
  }
}

function prepare(req: Request): string {
  const { real, stat } = refusePlanted(req)
  const dir = paths.dirname(real)
  refuseWorldWritable(req, dir, sys.lstat(dir), 'plant its -wal file')
  const { mode } = stat ? reconcilePath(req, 'write') : create(req)
  if (!stat) refusePlanted(req)
  // SQLite puts the sidecars beside the target of a link.
  for (const suffix of SIDECARS) {
    const sidecar: Request = {
      ...req,
      path: real + suffix,
      kind: 'file',
      ceiling: mode,
      follow: 'never',
      linked: real !== req.path && req.follow === 'yes',
    }
    if (sys.lstat(sidecar.path)) serve(sidecar, () => reconcilePath(sidecar, 'write'))
  }
  return req.path
}

/** Whether a driver would take the name for a database in memory. A URI is refused: it is no path either. */
function isInMemory(file: PathLike): file is ':memory:' {
  if (typeof file !== 'string' || !/^file:(?!\/\/)/.test(file)) return file === ':memory:'
  throw invalidPath(file, 'is a SQLite URI. Pass the path of the file, and build the URI from the result.')
}

/** `file` is as the caller gave it, and `req` is for the path that it would be. */
export const prepareSync = (file: PathLike, req: Request): string => (isInMemory(file) ? file : serve(req, prepare))

export const prepareAsync = (file: PathLike, req: Request): string | Promise<string> =>
  afterWrites(req, () => prepareSync(file, req))

/** The synchronous form of `prepareSqlite`. */
export function prepareSqliteSync(file: PathLike, options?: Options): string {
  return prepareSync(file, request(file, 'database', readOptions(options, OPTIONS)))
}

/**
 * Creates a database file with the policy's mode, which SQLite then gives to `-wal`, `-shm` and `-journal`, or narrows
 * an existing one and its sidecars. Returns the path for any driver. It is safe while connections are live.
 */
export function prepareSqlite(file: PathLike, options?: Options): Promise<string> {
  return promised(() => prepareAsync(file, request(file, 'database', readOptions(options, OPTIONS))))
}
