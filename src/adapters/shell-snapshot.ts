import { absolute, createUnplanted, type PathLike, randomName, request } from '../core/index.js'
import { hasCode } from '../errors.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { policyOf, withoutOwner } from '../policy/policy.js'
import { isSnapshotName, SNAPSHOT } from '../state/leftovers.js'
import * as sys from '../sys/fs.js'
import { promised } from '../sys/loop.js'
import { os, paths } from '../sys/platform.js'
import { SCRIPT_OPTIONS, type ShellScriptOptions, type ShellScripts, shellSnapshotScripts } from './shell-scripts.js'

/** What `createShellSnapshot` takes. */
export interface ShellSnapshotOptions extends ShellScriptOptions {
  /** Where the snapshot's own directory is made. Default: `os.tmpdir()`. */
  dir?: PathLike
}

export const SNAPSHOT_OPTIONS: Schema<ShellSnapshotOptions> = { dir: PARSED, ...SCRIPT_OPTIONS }

/** The scripts of a snapshot on this machine. */
export interface ShellSnapshot extends ShellScripts, AsyncDisposable {
  /** Removes the snapshot's directory. */
  dispose(): Promise<void>
}

/** Only the snapshot's own names are removed, so a directory that was swapped for a link loses nothing. */
async function remove(dir: string): Promise<void> {
  try {
    const names = sys.readdir<string>(dir, 'utf8').filter(isSnapshotName)
    await Promise.all(names.map((name) => sys.removeLater(paths.join(dir, name), false)))
    sys.rmdir(dir)
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error
  }
}

/** Makes an owner-only directory for a shell snapshot, and returns the scripts that use it. */
export function createShellSnapshot(given?: ShellSnapshotOptions): Promise<ShellSnapshot> {
  return promised(() => {
    const { dir: parent, ...options } = readOptions(given, SNAPSHOT_OPTIONS)
    const dir = paths.join(absolute(parent ?? os().tmpdir()), `${SNAPSHOT}-${randomName()}`)
    const scripts = shellSnapshotScripts(dir.replaceAll(paths.sep, '/'), options)
    // The caller's shells run what is in there, so it is never handed to another account.
    createUnplanted(request(dir, 'dir', { policy: withoutOwner(policyOf(options)), secret: true }))
    const dispose = () => remove(dir)
    return { ...scripts, dispose, [Symbol.asyncDispose]: dispose }
  })
}
