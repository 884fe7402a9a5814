import type { FileHandle } from 'node:fs/promises'
import { type Options, openPrivateFile, type PathLike, reconcileFileSync } from '../core/index.js'
import { PrivateFsError } from '../errors.js'
import { child } from '../sys/platform.js'
import { prepareDirectory, within } from './directory.js'

/** A private directory for a browser's state. */
export interface BrowserProfile {
  /** For `--user-data-dir`, Playwright's `launchPersistentContext` or Puppeteer's `userDataDir`. */
  readonly dir: string
  /** Opens `launch-stderr.log` in the profile, private and emptied. */
  openLog(): Promise<FileHandle>
}

/** Creates or heals a browser profile and its launch log. It is safe while the browser runs. */
export async function openBrowserProfile(path: PathLike, options: Options = {}): Promise<BrowserProfile> {
  const dir = prepareDirectory(path, options)
  const log = child(dir, 'launch-stderr.log')
  try {
    reconcileFileSync(log, within(options))
  } catch (error) {
    // A log that is refused must not keep the browser from starting; openLog gives the same refusal.
    if (!(error instanceof PrivateFsError)) throw error
  }
  return { dir, openLog: () => openPrivateFile(log, 'w', within(options)) }
}
