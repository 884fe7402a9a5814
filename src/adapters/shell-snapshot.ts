import { absolute, createUnplanted, type PathLike, request } from '../core/index.js'
import { PARSED, readOptions, type Schema } from '../options.js'
import { policyOf, withoutOwner } from '../policy/policy.js'
import { SNAPSHOT } from '../state/names.js'
import { makeTempDir, tempPath } from '../state/temp-dir.js'
import * as sys from '../sys/fs.js'
import { succeeds } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { paths } from '../sys/platform.js'
import {
  SCRIPT_OPTIONS,
  type ShellScriptOptions,
  type ShellScripts,
  scriptsFor,
  type WrapOptions,
} from './shell-scripts.js'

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
    const { dir: parent, cwd, ...options } = readOptions(given, SNAPSHOT_OPTIONS)
    const dir = tempPath(parent, SNAPSHOT)
    const forShell = (path: string) => path.replaceAll(paths.sep, '/')
    const scripts = scriptsFor(
      forShell(dir),
      { ...options, cwd: cwd === undefined ? cwd : forShell(absolute(cwd)) },
      false,
    )
    // The caller's shells run what is in there, so it is never handed to another account.
    const policy = withoutOwner(policyOf(options))
    const temp = await makeTempDir(dir, policy)
    let ended = false

    /** Only this process can tell a directory that a cleaner has removed from one that was disposed of. */
    function wrap(command: string, wrapOptions?: WrapOptions): string {
      const script = scripts.wrap(command, wrapOptions)
      // If it can't be made again, the script says so.
      if (!ended) succeeds(() => sys.lstat(dir) ?? createUnplanted(request(dir, 'dir', { policy, secret: true })))
      return script
    }
    function dispose(): Promise<void> {
      ended = true
      return temp.remove()
    }
    return { ...scripts, wrap, dispose, [Symbol.asyncDispose]: dispose }
  })
}
