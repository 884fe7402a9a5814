// The core's parts, as the layers above it may use them. Nothing else in this directory is imported from outside.

export {
  checkEntry,
  checkType,
  isHardLinked,
  isProtected,
  isSystem,
  READ,
  refusePlanted,
  refuseProtected,
  SEARCH,
} from './check.js'
export { bytesOf, type Content, contentOf, type Data, type DataStream, fixedContent, takingOver } from './content.js'
export { Dir, type Place } from './dir.js'
export {
  createDirectory,
  createPrivateDir,
  createPrivateDirSync,
  createUnplanted,
  resolveWithParents,
} from './directory.js'
export { userHomeOf } from './host.js'
export { randomName, stagedName } from './names.js'
export { DESCRIPTOR, open, openPrivateFile, openPrivateFileSync } from './open.js'
export { PendingFile } from './pending-file.js'
export { inOrder, inSlot } from './queue.js'
export { type AsBytes, type AsText, type ReadOptions, readPrivateFile, readPrivateFileSync } from './read.js'
export {
  isDue,
  type Outcome,
  type Reconciled,
  reconcileDir,
  reconcileDirSync,
  reconcileFile,
  reconcileFileSync,
  reconcileInPlace,
  reconcilePath,
} from './reconcile.js'
export { cannotHandOver, cannotKeepMode, foreignOwner, protectedPath, whyUnchanged, worldWritable } from './refusals.js'
export { absolute, FROM_NODE, type Options, type PathLike, pathText, type Request, request, serve } from './request.js'
export { resolve, type Traced, trace, wayInto } from './resolve.js'
export { type WriteOptions, write, writeAsync, writePrivateFile, writePrivateFileSync } from './write.js'
