import type { Stats } from 'node:fs'
import {
  absolute,
  openPrivateFileSync,
  type PathLike,
  type PendingFile,
  type Place,
  publish,
  type Request,
  request,
  trace,
} from '../core/index.js'
import { PrivateFsError } from '../errors.js'
import { CALLBACK, PARSED, readOptions, type Schema, SIGNAL } from '../options.js'
import { appName, type Policy, withoutOwner } from '../policy/policy.js'
import { sweep } from '../state/sweep.js'
import { withScratch } from '../state/temp-dir.js'
import * as sys from '../sys/fs.js'
import { release } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { child, paths } from '../sys/platform.js'
import { awaiting, runAsync, type Task } from '../sys/task.js'
import { quote } from '../text.js'
import { type Selection, select } from '../tree/select.js'
import { withRoot } from '../tree/walk.js'
import { exportDirectory, exportName, timestamped } from './destination.js'
import { GzipWriter } from './gzip.js'
import { Packer, type Packing, type Skipped } from './pack.js'
import { type Layout, Selector } from './selector.js'
import { TarWriter } from './tar.js'

/** How far an export has come. */
export interface ExportProgress {
  /** Members of the archive: files, directories and links. */
  entries: number
  /** The size of the files in it, before compression. */
  bytes: number
}

/** What `exportArchive` takes. */
export interface ExportOptions {
  policy?: Policy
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
  /** Takes these although they would be left out. Credentials below an included directory stay out, and a home's secret has to be listed. */
  include?: Selection
  /** Copies the live database `source` into the empty file `target`, as with `VACUUM INTO`. */
  backupSqlite?: (source: string, target: string) => unknown
  /** Called at the start, at most every 50 ms, and at the end. */
  onProgress?: (progress: ExportProgress) => void
  signal?: AbortSignal
}

export const EXPORT_OPTIONS: Schema<ExportOptions> = {
  policy: PARSED,
  app: PARSED,
  name: PARSED,
  dir: PARSED,
  output: PARSED,
  exclude: PARSED,
  include: PARSED,
  backupSqlite: CALLBACK,
  onProgress: CALLBACK,
  signal: SIGNAL,
}

/** A finished export. */
export interface ExportResult extends ExportProgress {
  path: string
  skipped: Skipped[]
}

const PROGRESS_MS = 50
const NO_LAYOUT: Layout = { secrets: [], declared: new Set() }

function needsBackup(database: string): PrivateFsError {
  const found = `${quote(database)} looks like a SQLite database, which a plain copy would tear. Exclude it, or pass`
  const example =
    "backupSqlite(source, target) { const db = new Database(source); try { db.prepare('VACUUM INTO ?').run(target) } finally { db.close() } }"
  return new PrivateFsError('ERR_NEEDS_BACKUP', `${found} ${example}`, database)
}

async function backUp(database: string, output: Request, { backupSqlite }: ExportOptions): Promise<number> {
  if (!backupSqlite) throw needsBackup(database)
  const policy = withoutOwner(output.policy)
  return withScratch(output, async (scratch) => {
    const target = child(scratch, 'backup.db')
    release(openPrivateFileSync(target, 'wx', { policy, secret: true }))
    await backupSqlite(database, target)
    if (sys.stat(target).size === 0 && sys.stat(database).size > 0) {
      const message = `backupSqlite wrote nothing for ${quote(database)}. Have it fill its second argument, and return its promise.`
      throw new PrivateFsError('ERR_NO_OUTPUT', message, database)
    }
    return openPrivateFileSync(target, 'r', { policy })
  })
}

function* pack(source: Request, place: Place, stat: Stats, options: ExportOptions, layout: Layout): Task<ExportResult> {
  const { policy, caller } = source
  const { signal, onProgress } = options
  const name = exportName(options.name ?? (paths.basename(source.path).replace(/^\.+/, '') || 'export'))
  const exclude = select(source.path, 'exclude', options.exclude)
  const include = select(source.path, 'include', options.include)
  signal?.throwIfAborted()
  const { Header } = yield* awaiting(() => import('tar/header'))

  const named = options.output !== undefined
  const app = options.app ?? policy.app ?? (options.dir === undefined ? 'private-fs' : undefined)
  const nextName = () => timestamped(name, '.tar.gz')
  const path =
    options.output === undefined
      ? child(exportDirectory(app && appName(app), options.dir, policy), nextName())
      : absolute(options.output)
  const output: Request = { ...request(path, 'file', { policy, secret: true }), follow: 'never' }
  const result: ExportResult = { path, entries: 0, bytes: 0, skipped: [] }

  function* fill(file: PendingFile): Task<void> {
    const tar = new TarWriter(new GzipWriter(file), Header)
    let reported = 0
    const report = () => {
      reported = Date.now()
      onProgress?.({ entries: tar.entries, bytes: tar.bytes })
    }
    const job: Packing = {
      ...{ source, name, layout, exclude, include, signal },
      output: trace(path, caller).real,
      skipped: result.skipped,
      backUp: (database) => backUp(database, output, options),
      onProgress: () => onProgress && Date.now() - reported >= PROGRESS_MS && report(),
    }
    const selector = new Selector(job)
    yield* selector.findAliases()
    yield* new Packer(job, selector, tar).tree(place, stat, '')
    yield* tar.end()
    report()
    Object.assign(result, { entries: tar.entries, bytes: tar.bytes })
  }
  yield* sweep(output, paths.dirname(path))
  const written = yield* awaiting(() => publish(output, { fill, close() {} }, { signal, overwrite: named, nextName }))
  return { ...result, path: written.path }
}

export function exportTree(source: PathLike, options: ExportOptions, layout: Layout): Promise<ExportResult> {
  const req = request(source, 'dir', { policy: options.policy })
  return runAsync(
    withRoot(req, (place, stat) => pack(req, place, stat, options, layout)),
    req.path,
  )
}

/**
 * Packs a directory into an owner-only `.tar.gz` outside any git checkout. Credentials and browser profiles stay out,
 * and databases go in through `backupSqlite`. A failed export leaves nothing.
 */
export function exportArchive(source: PathLike, options?: ExportOptions): Promise<ExportResult> {
  return promised(() => exportTree(source, readOptions(options, EXPORT_OPTIONS), NO_LAYOUT))
}
