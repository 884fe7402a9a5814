import {
  type Content,
  contentOf,
  createUnplanted,
  type Data,
  type DataStream,
  DESCRIPTOR,
  OPTIONS,
  type Options,
  openAt,
  openSync,
  type PathLike,
  publish,
  type Request,
  randomName,
  request,
  resolve,
  takingOver,
  within,
} from '../core/index.js'
import { hasCode, PrivateFsError } from '../errors.js'
import { extension } from '../extension.js'
import { LIMIT, PARSED, readOptions, type Schema, SIGNAL } from '../options.js'
import { isWorkingName } from '../state/names.js'
import { sweepEntry } from '../state/sweep.js'
import { withScratch } from '../state/temp-dir.js'
import * as sys from '../sys/fs.js'
import { closer, copy, release } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { callerUid, child } from '../sys/platform.js'
import { runAsync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { pathOf, walkFrom } from '../tree/walk.js'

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
  /** Removes old entries and what killed processes left, and no file that the cache did not name. */
  prune(options: PruneOptions): Promise<{ removed: number; bytes: number }>
}

const NAME_OPTIONS: Schema<{ ext?: string }> = { ext: PARSED }
const CACHE_WRITE_OPTIONS: Schema<CacheWriteOptions> = { ...NAME_OPTIONS, maxBytes: LIMIT, signal: SIGNAL }
const PRUNE_OPTIONS: Schema<PruneOptions> = { olderThanMs: LIMIT, maxBytes: LIMIT }

/** A reserved entry's name holds the time, since a downloader may give the file its server's far older one. */
const OWN_NAME = /^media-[\da-f]{32}(?:-(\d+))?(?:\.|$)/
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
      using place = resolve(source, 'read')
      using from = closer((yield* openAt(source, place, sys.O_RDONLY, DESCRIPTOR)).file)
      yield* copy(from.fd, (bytes) => target.write(bytes))
    },
  }
}

interface Stored {
  readonly path: string
  readonly size: number
  readonly mtimeMs: number
}

function inventory(req: Request, entries: Stored[]): Task<void> {
  return walkFrom(req, {
    visit(entry) {
      const { name, stat, depth } = entry
      if (depth === 0) return undefined
      entry.enter = false
      const own = stat.isFile() && OWN_NAME.exec(name)
      if (!own) return isWorkingName(name) ? sweepEntry(req, entry) : undefined
      entries.push({
        path: pathOf(req.path, entry),
        size: stat.size,
        mtimeMs: Math.max(stat.mtimeMs, Number(own[1] ?? 0)),
      })
      return undefined
    },
    unreadable(_, error) {
      throw error
    },
  })
}

const PRUNE_BATCH = 64

async function prune(req: Request, options?: PruneOptions): Promise<{ removed: number; bytes: number }> {
  const { olderThanMs = Number.POSITIVE_INFINITY, maxBytes = Number.POSITIVE_INFINITY } = readOptions(
    options,
    PRUNE_OPTIONS,
  )
  // A file's time has fractions of a millisecond, which Date.now() lacks.
  const cutoff = Date.now() + 1 - olderThanMs
  const entries: Stored[] = []
  if (sys.lstat(req.path)) await runAsync(inventory(req, entries), req.path)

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

// An entry can be fetched again, and its name dies with the process that knew it, so it is not flushed.
async function store(req: Request, content: Content, signal?: AbortSignal): Promise<CacheEntry> {
  await publish(req, content, { fsync: false, signal })
  return entryAt(req.path)
}

export function cacheAt(cache: Request): MediaCache {
  createUnplanted(cache)
  const newEntry = (ext = '', time = '') => within(cache, `media-${randomName()}${time}${extension(ext)}`)

  async function produce(make: (path: string) => unknown, options?: { ext?: string }): Promise<CacheEntry> {
    const { ext = '' } = readOptions(options, NAME_OPTIONS)
    const entry = newEntry(ext)
    return withScratch(entry, async (scratch) => {
      const path = child(scratch, `output${extension(ext)}`)
      await make(path)
      if (sys.lstat(path)?.size) return store(entry, copyOf({ ...entry, path }))
      const message = `The converter wrote nothing to ${quote(path)}. Have it write to the path that it is given, and await it.`
      throw new PrivateFsError('ERR_NO_OUTPUT', message, path)
    })
  }

  return {
    dir: cache.path,
    write: (data, options) =>
      takingOver(data, () => {
        const { ext, maxBytes = DEFAULT_MAX_BYTES, signal } = readOptions(options, CACHE_WRITE_OPTIONS)
        const entry = newEntry(ext)
        return store(entry, contentOf(entry.path, data, { signal, maxBytes }), signal)
      }),
    reserve: (options) =>
      promised(() => {
        const entry = newEntry(readOptions(options, NAME_OPTIONS).ext, `-${Date.now()}`)
        release(openSync(entry, 'wx'))
        return entryAt(entry.path)
      }),
    produce,
    prune: (options) => promised(() => prune({ ...cache, caller: callerUid() }, options)),
  }
}

/** Creates or narrows a directory for downloads, attachments and converted media. */
export function openMediaCache(path: PathLike, options?: Options): Promise<MediaCache> {
  return promised(() => cacheAt(request(path, 'dir', readOptions(options, OPTIONS))))
}
