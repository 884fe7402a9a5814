import type { FileHandle } from 'node:fs/promises'
import {
  createUnplanted,
  OPTIONS,
  type Options,
  openAsync,
  type PathLike,
  type Request,
  reconcilePath,
  request,
  serve,
  within,
} from '../core/index.js'
import { PrivateFsError } from '../errors.js'
import { type NoOptions, readOptions, refuseOptions } from '../options.js'
import { promised } from '../sys/loop.js'

/** A private directory for a browser's state. */
export interface BrowserProfile {
  /** For `--user-data-dir`, Playwright's `launchPersistentContext` or Puppeteer's `userDataDir`. */
  readonly dir: string
  /** Opens `launch-stderr.log` in the profile, private and emptied. */
  openLog(options?: NoOptions): Promise<FileHandle>
}

const LOG = 'launch-stderr.log'

export function profileAt(req: Request): BrowserProfile {
  createUnplanted(req)
  try {
    serve(within(req, LOG), reconcilePath)
  } catch (error) {
    // A log that is refused must not keep the browser from starting; openLog gives the same refusal.
    if (!(error instanceof PrivateFsError)) throw error
  }
  const openLog = (options?: NoOptions) =>
    promised(() => {
      refuseOptions(options)
      return openAsync(within(req, LOG), 'w')
    })
  return { dir: req.path, openLog }
}

/** Creates or narrows a browser profile and its launch log. It is safe while the browser runs. */
export function openBrowserProfile(path: PathLike, options?: Options): Promise<BrowserProfile> {
  return promised(() => profileAt(request(path, 'dir', readOptions(options, OPTIONS))))
}
