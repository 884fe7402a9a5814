// The facade: binds one directory and one policy to the rest of the library.

import { profileAt } from '../adapters/browser-profile.js'
import { cacheAt } from '../adapters/media-cache.js'
import { createShellSnapshot, type ShellSnapshotOptions, SNAPSHOT_OPTIONS } from '../adapters/shell-snapshot.js'
import { prepareAsync, prepareSync } from '../adapters/sqlite.js'
import { COPY_OPTIONS, type CopyOptions, copyInto } from '../archive/copy.js'
import { EXPORTS } from '../archive/destination.js'
import { EXPORT_OPTIONS, type ExportOptions, exportTree } from '../archive/export.js'
import { IMPORT_OPTIONS, type ImportOptions, importInto } from '../archive/import.js'
import type { TransferResult } from '../archive/meter.js'
import type { Destination } from '../archive/staged-tree.js'
import {
  createDirectory,
  OPTIONS,
  type Options,
  type Outcome,
  openAsync,
  openSync,
  type PathLike,
  READ_OPTIONS,
  type ReadOptions,
  type Request,
  readAsync,
  readSync,
  request,
  serve,
  takingOver,
  useOf,
  WRITE_OPTIONS,
  wayInto,
  writeAsync,
  writeSync,
} from '../core/index.js'
import { invalidArgument, invalidPath } from '../errors.js'
import { readOptions, refuseOptions, type Schema, without } from '../options.js'
import { besideShares, type Kind } from '../policy/mode.js'
import { APPEND_OPTIONS, appendAsync, appendSync } from '../state/append.js'
import {
  READ_JSON_OPTIONS,
  type ReadJsonOptions,
  readJson,
  UPDATE_JSON_OPTIONS,
  type UpdateJsonOptions,
  updateJson,
  WRITE_JSON_OPTIONS,
  writeJson,
} from '../state/json.js'
import { LOCK_OPTIONS, lockAsync } from '../state/lock.js'
import type { SecretList } from '../state/secret-list.js'
import { makeTempDir, tempPath } from '../state/temp-dir.js'
import { type Change, UPDATE_OPTIONS, type UpdateOptions, updateAsync } from '../state/update.js'
import { promised } from '../sys/loop.js'
import { callerUid, lazy, paths } from '../sys/platform.js'
import { runAsync } from '../sys/task.js'
import type { Finding } from '../tree/findings.js'
import type { Report } from '../tree/report.js'
import { scan, TREE_OPTIONS, type TreeOptions } from '../tree/scan.js'
import { innerName, joinNames, relativeName } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import type { HomePolicy } from './directory.js'
import type { Names } from './names.js'
import { inHome, jobFor } from './tree.js'
import type { Home } from './types.js'

const CACHE = 'cache'

/** A home's method takes its function's options, less the policy, which is the home's. */
const unbound = <T extends Pick<Options, 'policy'>>(schema: Schema<T>) => without(schema, 'policy') as Schema<T>

export function bind(
  dir: string,
  { policy, source }: HomePolicy,
  names: Names,
  secretList: SecretList,
  findings: Finding[],
): Home {
  const at = (relative: string) => pathOf(dir, { relative })

  /** Makes the requests of one method, with what was declared about each name. */
  function requests<T extends Options>(schema: Schema<T>, kind: Kind, use: 'read' | 'write' | 'lock') {
    const own = lazy(() => unbound(schema))
    return (name: string, given: T | string | undefined): Request<T> => {
      const options = readOptions(given, own())
      const relative = innerName(dir, name)
      if (use !== 'read' && names.isShared(relative)) {
        const fix = 'Give home.path(name) to writeSharedFile, or else to node:fs or your driver.'
        throw invalidPath(name, `is declared shared, and this call would make it private. ${fix}`)
      }
      options.policy = policy
      if (options.secret && use === 'write') secretList.add(relative)
      options.secret ||= names.isSecret(relative)
      options.followSymlinks ||= names.declared.names(relative)
      const exactKind = kind === 'dir' ? names.directoryKinds()(relative) : kind
      return request(at(relative), exactKind, options, names.secretParents(relative), names.enclosure)
    }
  }

  const toRead = requests(READ_OPTIONS, 'file', 'read')
  const toWrite = requests(WRITE_OPTIONS, 'file', 'write')
  const toAppend = requests(APPEND_OPTIONS, 'file', 'write')
  const toLock = requests(LOCK_OPTIONS, 'file', 'lock')
  const toUpdate = requests(UPDATE_OPTIONS, 'file', 'write')
  const toReadJson = requests(READ_JSON_OPTIONS, 'file', 'read')
  const toWriteJson = requests(WRITE_JSON_OPTIONS, 'file', 'write')
  const toUpdateJson = requests(UPDATE_JSON_OPTIONS, 'file', 'write')
  const toPrepare = requests(OPTIONS, 'dir', 'write')
  const toConnect = requests(OPTIONS, 'database', 'write')
  const toOpen = { read: requests(OPTIONS, 'file', 'read'), write: requests(OPTIONS, 'file', 'write') }

  const createDirSync = (name: string, options?: Options): Outcome => serve(toPrepare(name, options), createDirectory)

  async function scanHome(given: TreeOptions | undefined, repair: boolean): Promise<Report> {
    const options = readOptions(given, unbound<TreeOptions>(TREE_OPTIONS))
    const root = inHome(request(dir, 'home', { policy }))
    return { ...(await runAsync(scan(root, options, jobFor(root, names, repair)), dir)), policySource: source }
  }

  /** For an import or a copy to the name `top`, which is empty for the home itself. */
  function destinationAt(top: string, secret?: boolean): Destination {
    const isDeclared = (name: string) => name === '' || names.declared.names(name) || names.declared.namesBelow(name)
    const kindOf = names.directoryKinds()
    const options = { policy, secret: secret || names.isSecret(top), followSymlinks: isDeclared(top) }
    const req = request(at(top), top ? 'dir' : 'home', options, names.secretParents(top), names.enclosure)
    return {
      req: req.follow === 'yes' ? req : { ...req, follow: 'never' },
      isSecret: (path) => names.isSecret(joinNames(top, path)),
      isShared: (path) => names.isShared(joinNames(top, path)),
      kindOf: (path) => kindOf(joinNames(top, path)),
      follows: (path) => isDeclared(joinNames(top, path)),
    }
  }

  function copyIn(source: PathLike, name: string, given?: CopyOptions): Promise<TransferResult> {
    const options = readOptions(given, unbound<CopyOptions>(COPY_OPTIONS))
    const top = relativeName(dir, name)
    if (options.secret && top === '')
      throw invalidPath(name, 'is the whole home, which cannot be one secret. Declare its secrets.')
    const beforeMoving = options.secret ? () => secretList.add(top) : undefined
    return copyInto(source, { ...destinationAt(top, options.secret), beforeMoving }, options)
  }

  const readFileSync = (name: string, options?: ReadOptions | BufferEncoding) => readSync(toRead(name, options))
  const readFile = (name: string, options?: ReadOptions | BufferEncoding) =>
    promised(() => readAsync(toRead(name, options)))

  return Object.freeze({
    dir,
    policy: names.shared.length > 0 ? besideShares(policy) : policy,
    policySource: source,
    declared: names.declarations,
    findings,
    path: (...parts) => at(parts.length === 0 ? '' : relativeName(dir, parts.map(partOfPath).join(paths.sep))),
    createDirSync,
    createDir: (name, options) => promised(() => createDirSync(name, options)),
    openFileSync: (name, flags, options) => openSync(toOpen[useOf(flags)](name, options), flags),
    openFile: (name, flags, options) => promised(() => openAsync(toOpen[useOf(flags)](name, options), flags)),
    writeFileSync: (name, data, options) => writeSync(toWrite(name, options), data),
    writeFile: (name, data, options) => takingOver(data, () => writeAsync(toWrite(name, options), data)),
    readFileSync: readFileSync as Home['readFileSync'],
    readFile: readFile as Home['readFile'],
    appendFileSync: (name, data, options) => appendSync(toAppend(name, options), data),
    appendFile: (name, data, options) => promised(() => appendAsync(toAppend(name, options), data)),
    lock: (name, options) => promised(() => lockAsync(toLock(name, options))),
    updateFile: (name: string, change: Change<never>, options?: UpdateOptions | BufferEncoding) =>
      promised(() => updateAsync(toUpdate(name, options), change)),
    readJson: <T>(name: string, options?: ReadJsonOptions) =>
      promised(() => readJson(toReadJson(name, options)) as Promise<T>),
    writeJson: (name, value, options) => promised(() => writeJson(toWriteJson(name, options), value)),
    updateJson: <T>(name: string, change: (value: T | undefined) => T | Promise<T>, options?: UpdateJsonOptions) =>
      promised(() => updateJson(toUpdateJson(name, options), change)),
    tempDir: (options) =>
      promised(() => {
        refuseOptions(options)
        return makeTempDir(tempPath(dir), policy)
      }),
    audit: (options) => promised(() => scanHome(options, false)),
    reconcile: (options) => promised(() => scanHome(options, true)),
    browserProfile: (name = 'chrome-debug', options) => promised(() => profileAt(toPrepare(name, options))),
    mediaCache: (name, options) =>
      promised(() => cacheAt(toPrepare(`${CACHE}/${innerName(at(CACHE), name)}`, options))),
    sqliteSync: (name, options) => prepareSync(name, toConnect(name, options)),
    sqlite: (name, options) => promised(() => prepareAsync(name, toConnect(name, options))),
    shellSnapshot: (given) =>
      promised(() => {
        const options = readOptions(given, unbound<ShellSnapshotOptions>(SNAPSHOT_OPTIONS))
        const isSafe = () => wayInto(dir, { policy, caller: callerUid() }).steady
        return createShellSnapshot({ ...options, policy, dir: options.dir ?? (isSafe() ? dir : undefined) })
      }),
    importArchive: (archive, options) =>
      promised(() =>
        importInto(archive, destinationAt(''), readOptions(options, unbound<ImportOptions>(IMPORT_OPTIONS))),
      ),
    copyIn: (source, name, options) => promised(() => copyIn(source, name, options)),
    exportArchive: (given) =>
      promised(() => {
        const options = {
          name: policy.app,
          dir: at(EXPORTS),
          ...readOptions(given, unbound<ExportOptions>(EXPORT_OPTIONS)),
          policy,
        }
        return exportTree(dir, options, { secrets: names.unexported, declared: names.declared, cache: CACHE })
      }),
  } satisfies Home)
}

function partOfPath(part: unknown): string {
  if (typeof part === 'string') return part
  throw invalidArgument('A part of a path', part, 'a string')
}
