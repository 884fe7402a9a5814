import {
  type Content,
  contentOf,
  type Data,
  type DataStream,
  DESCRIPTOR,
  type Options,
  open,
  openPrivateFileSync,
  type PathLike,
  type Request,
  randomName,
  request,
  takingOver,
  writeAsync,
} from '../core/index.js'
import { hasCode, limit, PrivateFsError } from '../errors.js'
import { extension } from '../extension.js'
import { isStale } from '../state/leftovers.js'
import { removeStaged, withScratch } from '../state/scratch.js'
import * as sys from '../sys/fs.js'
import { closer, copy, release } from '../sys/io.js'
import { child } from '../sys/platform.js'
import { runAsync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { pathOf, walkFrom } from '../tree/walk.js'
import { prepareDirectory, within } from './directory.js'

/** A file in a media cache. */
export interface CacheEntry extends AsyncDisposable {
  readonly path: string
  /** Deletes the file, if it is still there. */
  remove(): Promise<void>
}

/** What `MediaCache.write` takes. */
export interface CacheWriteOptions {
  /** Such as `'png'` or `'.png'`. */
  ext?: string
  /** More is `ERR_TOO_LARGE`. Default: 2 GiB. */
  maxBytes?: number
  signal?: AbortSignal
}

/** What `MediaCache.prune` takes. */
export interface PruneOptions {
  /** Removes entries last written at least this long ago. */
  olderThanMs?: number
  /** Then removes the oldest until the rest fit. */
  maxBytes?: number
}

/** A private directory of files with random names. */
export interface MediaCache {
  readonly dir: string
  /** Stores text, bytes or a stream such as a fetch body. A failure leaves nothing. */
  write(data: Data | DataStream, options?: CacheWriteOptions): Promise<CacheEntry>
  /** Makes an empty private file, for a downloader that writes to a path. */
  reserve(options?: { ext?: string }): Promise<CacheEntry>
  /** Has `make` create a file in an owner-only directory, then stores it. No output is `ERR_NO_OUTPUT`. */
  produce(make: (path: string) => unknown, options?: { ext?: string }): Promise<CacheEntry>
  /** Removes old entries and day-old leftovers of failed writes, and no file that the cache did not name. */
  prune(options: PruneOptions): Promise<{ removed: number; bytes: number }>
}

const OWN_NAME = /^media-[\da-f]{32}(\.|$)/
const DEFAULT_MAX_BYTES = 2 * 1024 ** 3

/** Returns false if the file was already gone. */
const unlink = (path: string): Promise<boolean> =>
  sys.unlinkLater(path).then(
    () => true,
    (error) => (hasCode(error, 'ENOENT') ? false : Promise.reject(error)),
  )

function entryAt(path: string): CacheEntry {
  const remove = async () => void (await unlink(path))
  return { path, remove, [Symbol.asyncDispose]: remove }
}

/** Copying gives the entry its mode at creation, and cuts it off from the converter's links and descriptors. */
function copyOf(source: Request): Content {
  return {
    *fill(target) {
      using from = closer((yield* open(source, sys.O_RDONLY, DESCRIPTOR)).file)
      yield* copy(from.fd, (bytes) => target.write(bytes))
    },
  }
}

interface Stored {
  readonly path: string
  readonly size: number
  readonly mtimeMs: number
}

function inventory(req: Request, entries: Stored[], leftovers: string[]): Task<void> {
  return walkFrom(req, {
    visit(entry): undefined {
      const { name, stat, depth } = entry
      if (depth === 0) return
      entry.enter = false
      const path = pathOf(req.path, entry)
      if (stat.isFile() && OWN_NAME.test(name)) entries.push({ path, size: stat.size, mtimeMs: stat.mtimeMs })
      else if (isStale(name, stat.mtimeMs)) leftovers.push(path)
    },
    unreadable(_, error) {
      throw error
    },
  })
}

const PRUNE_BATCH = 64

async function prune(req: Request, options: PruneOptions): Promise<{ removed: number; bytes: number }> {
  // A file's time has fractions of a millisecond, which Date.now() lacks.
  const cutoff = Date.now() + 1 - limit('olderThanMs', options.olderThanMs, Number.POSITIVE_INFINITY)
  const maxBytes = limit('maxBytes', options.maxBytes, Number.POSITIVE_INFINITY)
  const entries: Stored[] = []
  const leftovers: string[] = []
  if (sys.lstat(req.path)) await runAsync(inventory(req, entries, leftovers), req.path)
  for (const path of leftovers) await removeStaged(req, path)

  let kept = 0
  const doomed = entries
    .sort((a, b) => b.mtimeMs - a.mtimeMs)
    .filter(({ size, mtimeMs }) => {
      kept += size
      return mtimeMs < cutoff || kept > maxBytes
    })
  const result = { removed: 0, bytes: 0 }
  async function remove({ path, size }: Stored): Promise<void> {
    if (!(await unlink(path))) return
    result.removed++
    result.bytes += size
  }
  while (doomed.length > 0) await Promise.all(doomed.splice(-PRUNE_BATCH).map(remove))
  return result
}

/** Creates or heals a directory for downloads, attachments and converted media. */
export async function openMediaCache(path: PathLike, options: Options = {}): Promise<MediaCache> {
  const dir = prepareDirectory(path, options)
  const newPath = (ext = '') => child(dir, `media-${randomName()}${extension(ext)}`)
  const fileAt = (file: string) => request(file, 'file', within(options))

  // An entry can be fetched again, and its name dies with the process that knew it, so it is not flushed.
  async function store(file: string, content: Content, signal?: AbortSignal): Promise<CacheEntry> {
    await writeAsync(fileAt(file), content, { fsync: false, signal })
    return entryAt(file)
  }

  return {
    dir,
    write: (data, { ext, maxBytes, signal } = {}) =>
      takingOver(data, () => {
        const file = newPath(ext)
        return store(
          file,
          contentOf(file, data, { signal, maxBytes: limit('maxBytes', maxBytes, DEFAULT_MAX_BYTES) }),
          signal,
        )
      }),
    async reserve({ ext } = {}) {
      const file = newPath(ext)
      release(openPrivateFileSync(file, 'wx', within(options)))
      return entryAt(file)
    },
    async produce(make, { ext = '' } = {}) {
      const file = newPath(ext)
      return withScratch(fileAt(file), async (scratch) => {
        const output = child(scratch, `output${extension(ext)}`)
        await make(output)
        if (sys.lstat(output)?.size) return store(file, copyOf(fileAt(output)))
        const message = `The converter wrote nothing to ${quote(output)}. Have it write to the path that it is given, and await it.`
        throw new PrivateFsError('ERR_NO_OUTPUT', message, output)
      })
    },
    prune: async (limits = {}) => prune(request(dir, 'dir', options), limits),
  }
}
