// Read, change and write, under the file's lock.

import {
  type AsBytes,
  type AsText,
  type Data,
  fixedContent,
  type Outcome,
  type PathLike,
  publish,
  type Request,
  readIfThere,
  reconcilePath,
  request,
  serve,
} from '../core/index.js'
import { CALLBACK, ENCODING, FLAG, LIMIT, readOptions, type Schema } from '../options.js'
import { abortable, promised } from '../sys/loop.js'
import { runAsync } from '../sys/task.js'
import { Hold, LOCK_OPTIONS, type LockOptions } from './lock.js'

/** What `updatePrivateFile` takes. */
export interface UpdateOptions extends LockOptions {
  /** Gives `change` text instead of a Buffer, and encodes the text that it returns. */
  encoding?: BufferEncoding
  /** Flushes the file and its directory before returning. Default: true. */
  fsync?: boolean
  /** A larger file is `ERR_TOO_LARGE`. Default: 256 MiB. */
  maxBytes?: number
  /** Stops the update. The old contents stand. */
  signal?: AbortSignal
}

export const UPDATE_OPTIONS: Schema<UpdateOptions> = {
  ...LOCK_OPTIONS,
  encoding: ENCODING,
  fsync: FLAG,
  maxBytes: LIMIT,
}

/** Gets the contents, or `undefined` if there is no file. Returns the new ones, or `undefined` to leave the file. */
export type Change<T> = (contents: T | undefined) => Data | undefined | Promise<Data | undefined>

export async function updateAsync(req: Request<UpdateOptions>, change: Change<never>): Promise<Outcome> {
  CALLBACK('change', change)
  const { path, options } = req
  using hold = new Hold(req)
  await runAsync(hold.take(), path)
  // The update builds on the file, so unlike a plain read it waits for a streamed write too.
  const contents = await runAsync(readIfThere(req, 'change'), path)
  const data = await abortable(Promise.resolve(change(contents as undefined)), options.signal)
  if (data === undefined) return serve(req, reconcilePath)
  const content = fixedContent(path, data, { encoding: options.encoding, signal: options.signal })
  try {
    return await publish(req, content, {
      fsync: options.fsync,
      signal: options.signal,
      relay: hold.relay,
      grown: hold.grown,
    })
  } catch (error) {
    throw hold.explain(error)
  }
}

/**
 * Reads a file, passes its contents to `change` and writes the result atomically, all under the file's lock, so that
 * no update from another call, thread or process is lost. If `change` throws, the file stands.
 */
export function updatePrivateFile(
  path: PathLike,
  change: Change<string>,
  options: AsText<UpdateOptions>,
): Promise<Outcome>
export function updatePrivateFile(
  path: PathLike,
  change: Change<Buffer>,
  options?: AsBytes<UpdateOptions>,
): Promise<Outcome>
export function updatePrivateFile(
  path: PathLike,
  change: Change<Buffer | string>,
  options?: UpdateOptions | BufferEncoding,
): Promise<Outcome>
export function updatePrivateFile(
  path: PathLike,
  change: Change<never>,
  options?: UpdateOptions | BufferEncoding,
): Promise<Outcome> {
  return promised(() => updateAsync(request(path, 'file', readOptions(options, UPDATE_OPTIONS)), change))
}
