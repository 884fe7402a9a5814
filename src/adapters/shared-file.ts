import { checkCreated } from '../core/check.js'
import { bytesOf, type Data } from '../core/content.js'
import { child, type Place } from '../core/dir.js'
import { discard, SAFE_FLAGS, writeAll } from '../core/io.js'
import { stagedName } from '../core/names.js'
import { finishing, replace, type Staged } from '../core/publish.js'
import { inOrder, inSlot } from '../core/queue.js'
import { cannotKeepMode, keepsChanging } from '../core/refusals.js'
import { FROM_NODE, type PathLike, type Request, request } from '../core/request.js'
import { resolve } from '../core/resolve.js'
import { awaiting, runAsync, type Task } from '../core/task.js'
import { planReplacement } from '../core/write.js'
import { checkOptions } from '../errors.js'
import { fs } from '../node.js'
import { groupMatters } from '../policy/decide.js'
import { decideMode } from '../policy/mode.js'
import { asManaged, DEFAULT_POLICY } from '../policy/policy.js'

/** What `writeSharedFile` takes. */
export interface SharedWriteOptions {
  /** For text. Default: `'utf8'`. */
  encoding?: BufferEncoding
  /** Flushes the file before it is renamed. Default: true. */
  fsync?: boolean
}

/** The managed row is just what a shared file needs: an old one keeps its mode, and a new one follows the umask. */
const SHARED = { policy: asManaged(DEFAULT_POLICY), followSymlinks: true }

/** write-file-atomic ignores a short write. Writing the rest either completes the file or gives the real error. */
function* finish(
  req: Request,
  staged: Staged,
  bytes: Uint8Array,
  takeOver?: ReturnType<typeof planReplacement>,
): Task<void> {
  const { O_APPEND, O_RDONLY, O_WRONLY } = fs.constants
  const short = fs.lstatSync(staged.place.at).size < bytes.length
  const fd = fs.openSync(staged.place.at, (short ? O_WRONLY | O_APPEND : O_RDONLY) | SAFE_FLAGS)
  function* complete(): Task<void> {
    const stat = fs.fstatSync(fd)
    checkCreated(req, staged.place, stat)
    if (stat.nlink > 1) throw keepsChanging(req.path)
    yield* writeAll(fd, bytes.subarray(stat.size))
    if (takeOver?.(fd, stat).reason === 'chmod-failed') throw cannotKeepMode(req.path)
  }
  yield* finishing(fd, short && staged.durable, complete())
}

function* writeAt(req: Request, place: Place, bytes: Uint8Array, durable: boolean): Task<void> {
  const { default: writeFileAtomic } = yield* awaiting(() => import('write-file-atomic'))
  const old = place.stat
  const takeOver = old && planReplacement(req, place, old)
  // That package opens `<target>.<predictable>` without O_EXCL, and would truncate whatever a link planted there
  // leads to. So it writes to a random name, which we then rename.
  const at = child(place.dir.at, stagedName())
  const staged: Staged = { place: { ...place, at }, durable, disposable: true }
  const options = {
    fsync: durable,
    mode: old && !groupMatters(old.mode) ? (old.mode & 0o777) | 0o600 : decideMode({ ...req, replaces: Boolean(old) }),
    // The mode is for the creation only: its own chmod and chown go by path.
    chown: false as never,
    tmpfileCreated: () => void Object.assign(options, { mode: 0 }),
  }
  try {
    yield* awaiting(() => writeFileAtomic(at, bytes as Buffer, options))
    yield* finish(req, staged, bytes, takeOver)
    yield* replace(req, staged, place)
  } finally {
    if (staged.disposable) yield* discard(at)
  }
}

function* writeShared(req: Request, bytes: Uint8Array, durable: boolean): Task<void> {
  using place = resolve(req, 'change')
  yield* writeAt(req, place, bytes, durable)
}

/**
 * Writes atomically to a destination that the user chose and other programs read. It keeps the mode and owner,
 * follows trusted links, and leaves a new file to the umask. It is not for secrets.
 */
export async function writeSharedFile(path: PathLike, data: Data, options: SharedWriteOptions = {}): Promise<void> {
  checkOptions(options, FROM_NODE)
  const req = request(path, 'file', SHARED)
  const task = writeShared(req, bytesOf(data, options.encoding), options.fsync !== false)
  return inOrder(req.path, () => runAsync(inSlot(task), req.path))
}
