import type { Stats } from 'node:fs'
import {
  absolute,
  type PathLike,
  type PendingFile,
  type Place,
  publish,
  type Request,
  request,
  trace,
} from '../core/index.js'
import { CALLBACK, PARSED, readOptions, type Schema } from '../options.js'
import { appName } from '../policy/policy.js'
import { sweep } from '../state/sweep.js'
import { promised } from '../sys/loop.js'
import { child, paths } from '../sys/platform.js'
import { awaiting, runAsync, type Task } from '../sys/task.js'
import { PathSet } from '../tree/patterns.js'
import { type Selection, select } from '../tree/select.js'
import { withRoot } from '../tree/walk.js'
import { exportDirectory, exportName, timestamped } from './destination.js'
import { GzipWriter } from './gzip.js'
import { Meter, TRANSFER_OPTIONS, type TransferOptions, type TransferResult } from './meter.js'
import { type BackupSqlite, Reader } from './reader.js'
import { type Layout, Selector } from './selector.js'
import { TarWriter } from './tar.js'

/** What `exportArchive` takes. */
export interface ExportOptions extends TransferOptions {
  /** Names the fall-back directories. Default: the policy's app. */
  app?: string
  /** The archive's top directory, and the start of its file name. Default: the source's own name. */
  name?: string
  /** The first choice of directory for the archive. */
  dir?: PathLike
  /** The exact file to write or replace, wherever it is. Its directory is not changed. */
  output?: PathLike
  /** Leaves out more. */
  exclude?: Selection
  /** Takes these although they would be left out. A secret or a credential has to be listed by its own path. */
  include?: Selection
  backupSqlite?: BackupSqlite
}

export const EXPORT_OPTIONS: Schema<ExportOptions> = {
  ...TRANSFER_OPTIONS,
  app: PARSED,
  name: PARSED,
  dir: PARSED,
  output: PARSED,
  exclude: PARSED,
  include: PARSED,
  backupSqlite: CALLBACK,
}

/** A finished export. */
export interface ExportResult extends TransferResult {
  path: string
}

function* pack(source: Request<ExportOptions>, place: Place, stat: Stats, layout: Layout): Task<ExportResult> {
  const { policy, caller, options } = source
  const { signal, fsync, backupSqlite } = options
  const name = exportName(options.name ?? (paths.basename(source.path).replace(/^\.+/, '') || 'export'))
  const exclude = select(source.path, 'exclude', options.exclude)
  const include = select(source.path, 'include', options.include)
  const meter = new Meter(options)
  const { Header } = yield* awaiting(() => import('tar/header'))

  const app = options.app ?? policy.app ?? (options.dir === undefined ? 'private-fs' : undefined)
  const nextName = () => timestamped(name, '.tar.gz')
  const path =
    options.output === undefined
      ? child(exportDirectory(app && appName(app), options.dir, policy), nextName())
      : absolute(options.output)
  const output: Request = { ...request(path, 'file', { policy, secret: true }), follow: 'never', unshared: true }
  let result: TransferResult | undefined

  function* fill(file: PendingFile): Task<void> {
    const sink = new TarWriter(new GzipWriter(file), Header, name, meter)
    const chooser = new Selector({ source, layout, exclude, include, signal, output: trace(path, caller).real })
    yield* chooser.survey({ real: place.real, stat })
    yield* new Reader({ source, chooser, sink, meter, backupSqlite, scratch: output }).tree(place, stat)
    yield* sink.end()
    result = meter.finish()
  }
  yield* sweep(output, paths.dirname(path))
  const publishing = { signal, fsync, overwrite: options.output !== undefined, nextName }
  const written = yield* awaiting(() => publish(output, { fill, close() {} }, publishing))
  return { path: written.path, ...(result as TransferResult) }
}

export function exportTree(source: PathLike, options: ExportOptions, layout: Layout): Promise<ExportResult> {
  const req = request(source, 'dir', options)
  return runAsync(
    withRoot(req, (place, stat) => pack(req, place, stat, layout)),
    req.path,
  )
}

/**
 * Packs a directory into an owner-only `.tar.gz` outside any git checkout. Credentials and browser profiles stay out,
 * and databases go in through `backupSqlite`. A failed export leaves nothing.
 */
export function exportArchive(source: PathLike, options?: ExportOptions): Promise<ExportResult> {
  return promised(() =>
    exportTree(source, readOptions(options, EXPORT_OPTIONS), { secrets: [], declared: new PathSet() }),
  )
}
