// The core's parts, as the layers above it may use them. Nothing else in this directory is imported from outside.

export { byPath, change, type Proof } from './change.js'
export {
  checkCreation,
  checkEntry,
  checkType,
  isHardLinked,
  isProtected,
  isSystem,
  READ,
  refusePlanted,
  refuseProtected,
  refuseWorldWritable,
  SEARCH,
} from './check.js'
export { bytesOf, type Content, contentOf, type Data, type DataStream, fixedContent, takingOver } from './content.js'
export { Dir, type Place } from './dir.js'
export {
  createDirectory,
  createPrivateDir,
  createPrivateDirSync,
  createUnplanted,
  makeOwn,
  resolveUnplanted,
  resolveWithParents,
} from './directory.js'
export { userHomeOf } from './host.js'
export { randomName, stagedName } from './names.js'
export {
  CREATE_NEW,
  DESCRIPTOR,
  open,
  openAsync,
  openAt,
  openPrivateFile,
  openPrivateFileSync,
  openSync,
  useOf,
} from './open.js'
export { afterWrites, type Claim, Turn } from './order.js'
export { PendingFile } from './pending-file.js'
export {
  type AsBytes,
  type AsText,
  READ_OPTIONS,
  type ReadOptions,
  readAsync,
  readIfThere,
  readPrivateFile,
  readPrivateFileSync,
  readSync,
} from './read.js'
export {
  isDue,
  type Outcome,
  reconcileDir,
  reconcileDirSync,
  reconcileFile,
  reconcileFileSync,
  reconcileIfThere,
  reconcileInPlace,
  reconcileOpened,
  reconcilePath,
  verifyMode,
} from './reconcile.js'
export { cannotHandOver, cannotKeepMode, foreignOwner, protectedPath, tooLarge, whyUnchanged } from './refusals.js'
export {
  absolute,
  type Enclosure,
  OPTIONS,
  type Options,
  type PathLike,
  pathText,
  type Request,
  request,
  serve,
  within,
} from './request.js'
export { refuseSwappable, resolve, resolveDir, trace, wayInto } from './resolve.js'
export {
  publish,
  WRITE_OPTIONS,
  type WriteOptions,
  writeAsync,
  writePrivateFile,
  writePrivateFileSync,
  writeSync,
} from './write.js'
