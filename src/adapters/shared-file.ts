import {
  bytesOf,
  type Claim,
  cannotKeepMode,
  type Data,
  type PathLike,
  PendingFile,
  type Request,
  request,
  resolve,
  Turn,
} from '../core/index.js'
import { ENCODING, FLAG, readOptions, type Schema, SIGNAL } from '../options.js'
import { asManaged, DEFAULT_POLICY } from '../policy/policy.js'
import { promised } from '../sys/loop.js'
import { awaiting, runAsync, type Task } from '../sys/task.js'

/** What `writeSharedFile` takes. */
export interface SharedWriteOptions {
  /** For text. Default: `'utf8'`. */
  encoding?: BufferEncoding
  /** Flushes the file before it is renamed. Default: true. */
  fsync?: boolean
  /** Stops the write. The old contents stand. */
  signal?: AbortSignal
}

const SHARED_OPTIONS: Schema<SharedWriteOptions> = { encoding: ENCODING, fsync: FLAG, signal: SIGNAL }

/** The managed row is just what a shared file needs: an old one keeps its mode, and a new one follows the umask. */
const SHARED = { policy: asManaged(DEFAULT_POLICY), followSymlinks: true }

function* writeShared(req: Request, bytes: Buffer, options: SharedWriteOptions, turn: Turn): Task<void> {
  const { fsync = true, signal } = options
  using place = yield* turn.enter(() => resolve(req, 'change'))
  if (turn.superseded) return
  const { default: writeFileAtomic } = yield* awaiting(() => import('write-file-atomic'))
  using file = new PendingFile(req, place, { fsync, overwrite: true, signal, turn })
  // That package opens `<target>.<predictable>` without O_EXCL, and would truncate whatever a link planted there
  // leads to. So its target is the staged file, whose name is random.
  yield* file.createWith(bytes, (path, mode) => {
    // The mode is for the creation only: the package's own chmod and chown go by path.
    const tmpfileCreated = () => void Object.assign(its, { mode: 0 })
    const its = { fsync, mode, chown: false as never, tmpfileCreated }
    return awaiting(() => writeFileAtomic(path, bytes, its))
  })
  if (file.outcome.reason === 'chmod-failed') throw cannotKeepMode(req.path)
  yield* file.commit()
}

/**
 * Writes atomically to a destination that the user chose and other programs read. It keeps the mode and owner,
 * follows trusted links, and leaves a new file to the umask. It is not for secrets.
 */
export function writeSharedFile(
  path: PathLike,
  data: Data,
  options?: SharedWriteOptions | BufferEncoding,
): Promise<void> {
  return promised(() => {
    const checked = readOptions(options, SHARED_OPTIONS)
    const req = request(path, 'file', SHARED)
    const bytes = Buffer.from(bytesOf(data, checked.encoding))
    const { signal, fsync = true } = checked
    const claim: Claim = { role: 'replace', signal, settings: signal ? undefined : () => `shared ${fsync}` }
    return runAsync(
      Turn.take(claim, (turn) => writeShared(req, bytes, checked, turn)),
      req.path,
    )
  })
}
