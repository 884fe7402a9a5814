// What an import and a copy share: the whole result is built in a closed directory, and only then moved in.

import { makeOwn, type Request, request, resolve, stagedName, trace } from '../core/index.js'
import { FLAG, type Schema } from '../options.js'
import { withoutOwner } from '../policy/policy.js'
import { removeTree } from '../state/remove.js'
import { sweepDir } from '../state/sweep.js'
import { Flusher } from '../sys/flusher.js'
import * as sys from '../sys/fs.js'
import { child, paths } from '../sys/platform.js'
import { runSync, type Task, tolerating } from '../sys/task.js'
import { lookAfter } from '../sys/upkeep.js'
import { type Meter, TRANSFER_OPTIONS, type TransferOptions, type TransferResult } from './meter.js'
import { Move } from './move-in.js'
import { type Destination, StagedTree, TOP } from './staged-tree.js'

/** What both take. */
export interface MoveOptions extends TransferOptions {
  /** Replaces files that are already there. Default: false, which makes one `EEXIST` before anything moves. */
  overwrite?: boolean
}

export const MOVE_OPTIONS: Schema<MoveOptions> = { ...TRANSFER_OPTIONS, overwrite: FLAG }

/** The directory that is nearest to the target and exists, so that the tree is on its file system and has its group. */
function stagingParent(req: Request): string {
  let step = trace(req.follow === 'yes' ? req.path : paths.dirname(req.path), req.caller).end
  while (!step.stat?.isDirectory() && step.parent) step = step.parent
  return step.path
}

/** `build` gets the request for the closed directory too. */
export function* transfer(
  destination: Destination,
  options: MoveOptions,
  meter: Meter,
  build: (tree: StagedTree, closed: Request) => Task<void>,
): Task<TransferResult> {
  const { req } = destination
  const { fsync = true, overwrite = false } = options
  // The closed directory stays the caller's own, so not even the account that root acts for can reach into it.
  const own = { policy: withoutOwner(req.policy), secret: true }
  const closed = request(child(stagingParent(req), stagedName()), 'dir', own)
  using place = resolve(closed, 'change')
  yield* sweepDir(req, place.dir)
  const stat = makeOwn(closed, place)
  function* remove(): Task<void> {
    yield* removeTree(closed, place.dir.place(place.name))
  }
  const forget = lookAfter({ touch: () => sys.touch(place.at), remove: () => runSync(remove()) })
  const flusher = fsync ? new Flusher() : undefined
  try {
    using dir = place.dir.enter(place, stat)
    using tree = new StagedTree(destination, dir, flusher)
    yield* build(tree, closed)
    yield* tree.finish()
    const result = meter.finish()
    tree[Symbol.dispose]()
    yield* new Move(destination, overwrite, fsync).run(dir.place(TOP))
    return result
  } finally {
    if (flusher) yield* tolerating(flusher.drain())
    yield* tolerating(remove())
    forget()
  }
}
