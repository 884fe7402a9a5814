import {
  bytesOf,
  cannotKeepMode,
  type Data,
  inOrder,
  inSlot,
  type PathLike,
  PendingFile,
  type Request,
  request,
  resolve,
} from '../core/index.js'
import { ENCODING, FLAG, readOptions, type Schema, SIGNAL } from '../options.js'
import { asManaged, DEFAULT_POLICY } from '../policy/policy.js'
import { awaiting, promised, runAsync, type Task } from '../sys/task.js'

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

function* writeShared(req: Request, bytes: Uint8Array, { fsync = true, signal }: SharedWriteOptions): Task<void> {
  signal?.throwIfAborted()
  const { default: writeFileAtomic } = yield* awaiting(() => import('write-file-atomic'))
  using place = resolve(req, 'change')
  using file = new PendingFile(req, place, { fsync, overwrite: true, signal })
  // That package opens `<target>.<predictable>` without O_EXCL, and would truncate whatever a link planted there
  // leads to. So its target is the staged file, whose name is random.
  yield* file.createWith(bytes, (path, mode) => {
    // The mode is for the creation only: the package's own chmod and chown go by path.
    const tmpfileCreated = () => void Object.assign(options, { mode: 0 })
    const options = { fsync, mode, chown: false as never, tmpfileCreated }
    return awaiting(() => writeFileAtomic(path, bytes as Buffer, options))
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
    const task = writeShared(req, bytesOf(data, checked.encoding), checked)
    return inOrder(req.path, () => runAsync(inSlot(task), req.path), checked.signal)
  })
}
