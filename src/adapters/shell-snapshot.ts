import type { PathLike } from '../core/index.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { policyOf, withoutOwner } from '../policy/policy.js'
import { SNAPSHOT } from '../state/names.js'
import { makeTempDir, tempPath } from '../state/temp-dir.js'
import { promised } from '../sys/loop.js'
import { paths } from '../sys/platform.js'
import { SCRIPT_OPTIONS, type ShellScriptOptions, type ShellScripts, shellSnapshotScripts } from './shell-scripts.js'

/** What `createShellSnapshot` takes. */
export interface ShellSnapshotOptions extends ShellScriptOptions {
  /** Where the snapshot's own directory is made. Default: `os.tmpdir()`. */
  dir?: PathLike
}

export const SNAPSHOT_OPTIONS: Schema<ShellSnapshotOptions> = { dir: PARSED, ...SCRIPT_OPTIONS }

/** The scripts of a snapshot on this machine. */
export interface ShellSnapshot extends ShellScripts, AsyncDisposable {
  /** Removes the snapshot's directory, as the exit of this process otherwise does. */
  dispose(): Promise<void>
}

/** Makes an owner-only directory for a shell snapshot, and returns the scripts that use it. */
export function createShellSnapshot(given?: ShellSnapshotOptions): Promise<ShellSnapshot> {
  return promised(async () => {
    const { dir: parent, ...options } = readOptions(given, SNAPSHOT_OPTIONS)
    const dir = tempPath(parent, SNAPSHOT)
    const scripts = shellSnapshotScripts(dir.replaceAll(paths.sep, '/'), options)
    // The caller's shells run what is in there, so it is never handed to another account.
    const { remove: dispose } = await makeTempDir(dir, withoutOwner(policyOf(options)))
    return { ...scripts, dispose, [Symbol.asyncDispose]: dispose }
  })
}
