import { admitType } from '../core/admit.js'
import { type Content, type Data, fixedContent } from '../core/content.js'
import { locate, type Place, statDir } from '../core/locate.js'
import { SAFE_FLAGS } from '../core/open.js'
import { release } from '../core/pin.js'
import { finishing } from '../core/publish.js'
import { inOrder, inSlot } from '../core/queue.js'
import { keepsChanging } from '../core/refusals.js'
import { type PathLike, type Request, request } from '../core/request.js'
import { inherit } from '../core/settle.js'
import { awaiting, runAsync, type Task } from '../core/task.js'
import { fs } from '../node.js'
import { isPlanted, keepAsItIs } from '../policy/decide.js'

/** What `writeSharedFile` takes. */
export interface SharedWriteOptions {
  /** For text. Default: `'utf8'`. */
  encoding?: BufferEncoding
  /** Flushes the file before it is renamed. Default: true. */
  fsync?: boolean
}

function* fill(req: Request, place: Place, fd: number, content: Content): Task<void> {
  const staged = fs.fstatSync(fd)
  // write-file-atomic opens a predictable name without O_EXCL, so someone may have got there first.
  if (!staged.isFile() || staged.nlink > 1 || isPlanted(req, staged, statDir(place))) throw keepsChanging(req.path)
  if (place.stat) inherit(req.path, fd, staged, keepAsItIs(req, place.stat))
  yield* content.fill(fd)
}

function* writeShared(req: Request, content: Content, fsync: boolean): Task<void> {
  const { default: writeFileAtomic } = yield* awaiting(() => import('write-file-atomic'))
  const place = locate(req, 'change')
  try {
    if (place.stat) admitType(req, place.stat)
    // We write the bytes, since that package ignores a short write, and we set the mode and owner, since it would
    // create the file with the old group bits under our own group.
    const options = {
      fsync,
      chown: false as never,
      mode: place.stat ? 0o600 : 0o666,
      tmpfileCreated(temp: string): Promise<void> {
        options.mode = 0
        const fd = fs.openSync(temp, fs.constants.O_WRONLY | SAFE_FLAGS)
        return runAsync(finishing(fd, false, fill(req, place, fd, content)), req.path)
      },
    }
    yield* awaiting(() => writeFileAtomic(place.real, null as never, options))
  } finally {
    release(place.pin)
  }
}

/**
 * Writes atomically to a destination that the user chose and other programs read. It keeps the mode and owner,
 * follows trusted links, and leaves a new file to the umask. It is not for secrets.
 */
export async function writeSharedFile(path: PathLike, data: Data, options: SharedWriteOptions = {}): Promise<void> {
  const req = request(path, 'file', { followSymlinks: true })
  const task = writeShared(req, fixedContent(req.path, data, { encoding: options.encoding }), options.fsync !== false)
  return inOrder(req.path, () => runAsync(inSlot(task), req.path))
}
