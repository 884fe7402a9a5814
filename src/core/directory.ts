import type { Stats } from 'node:fs'
import { hasCode } from '../errors.js'
import { readOptions } from '../options.js'
import { decideMode } from '../policy/mode.js'
import * as sys from '../sys/fs.js'
import { succeeds } from '../sys/io.js'
import { promised } from '../sys/loop.js'
import { checkCreation, refusePlanted } from './check.js'
import type { Place } from './dir.js'
import { type Outcome, reconcileInPlace, verifyMode } from './reconcile.js'
import { keepsChanging } from './refusals.js'
import { OPTIONS, type Options, type PathLike, type Request, request, serve } from './request.js'
import { type Resolved, resolve } from './resolve.js'

/** Returns nothing if another process made it first. */
function makeDirectory(req: Request, place: Place): { outcome: Outcome; stat: Stats } | undefined {
  checkCreation(req, place)
  try {
    sys.mkdir(place.at, decideMode(req))
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return undefined
    throw error
  }
  try {
    const made = reconcileInPlace(req, place, sys.lstatExisting(place.at), 'created')
    return { outcome: verifyMode(req, made), stat: made.stat }
  } catch (error) {
    // If this fails, someone else has put it to use already.
    succeeds(() => sys.rmdir(place.at))
    throw error
  }
}

/** The same, under a name that we have made up, which nobody else can have made. */
export function makeOwn(req: Request, place: Place): Stats {
  const made = makeDirectory(req, place)
  if (made) return made.stat
  throw keepsChanging(req.path)
}

/**
 * Resolves a path, making missing parents one at a time. A parent that exists is never changed. Each directory that
 * gains a parent is added to `grown`, for a caller that has to flush them.
 */
export const resolveWithParents = (req: Request, grown?: string[]): Resolved =>
  resolve(req, (path, linked) => makeParent(req, path, linked, grown))

function makeParent(req: Request, path: string, linked: boolean, grown?: string[]): void {
  const { policy, caller, host, home, secretParents = 0 } = req
  const rule = { policy, caller, kind: home?.kindOf(path) ?? 'dir', secret: secretParents > 0 }
  const parent: Request = {
    ...rule,
    path,
    options: {},
    follow: 'yes',
    host,
    home,
    secretParents: secretParents - 1,
    linked,
  }
  using place = resolveWithParents(parent, grown)
  if (!place.stat) makeDirectory(parent, place)
  grown?.push(place.dir.real)
}

export function createDirectory(req: Request): Outcome {
  using place = resolveWithParents(req)
  const created = place.stat ? undefined : makeDirectory(req, place)
  return (
    created?.outcome ??
    verifyMode(req, reconcileInPlace(req, place, place.stat ?? sys.lstatExisting(place.at), 'write'))
  )
}

/** For a directory that others will use by path. */
export function createUnplanted(req: Request): Outcome {
  const { stat } = refusePlanted(req)
  const outcome = serve(req, createDirectory)
  // A planted ancestor could appear just as we make the missing ones.
  if (!stat) refusePlanted(req)
  return outcome
}

/** The same care, for a name that we have made up. Without a link on the way, one look at the path does for both. */
export function resolveUnplanted(req: Request): Resolved {
  const place = resolve(req, (path, linked) => {
    refusePlanted(req)
    makeParent(req, path, linked)
  })
  try {
    if (place.real !== req.path || place.dir.way.planted) refusePlanted(req)
    return place
  } catch (error) {
    place[Symbol.dispose]()
    throw error
  }
}

/** The synchronous form of `createPrivateDir`. */
export function createPrivateDirSync(path: PathLike, options?: Options): Outcome {
  return serve(request(path, 'dir', readOptions(options, OPTIONS)), createDirectory)
}

/** Creates a directory and its missing parents with the policy's mode, or narrows the directory if it exists. */
export function createPrivateDir(path: PathLike, options?: Options): Promise<Outcome> {
  return promised(() => createPrivateDirSync(path, options))
}
