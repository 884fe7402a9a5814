import { fromBytes, REPLACEMENT } from '../text.js'
import * as sys from './fs.js'

const BATCH = 256

/** The size of a directory grows with its entries. Where a file system gives none, the directory counts as large. */
const isSmall = (size: number): boolean => size > 0 && size <= 16 * 1024

/** A small directory is closed before its first name is given, so depth alone costs no descriptors. */
function* read<T>(at: string, size: number | undefined, encoding: BufferEncoding): Generator<T[]> {
  if (size === undefined || isSmall(size)) return yield sys.readdir<T>(at, encoding)
  const dir = sys.opendir(at, BATCH, encoding)
  let batch: T[] = []
  try {
    for (let entry = dir.readSync(); entry; entry = dir.readSync()) {
      if (batch.push(entry.name as T) < BATCH) continue
      yield batch
      batch = []
    }
  } finally {
    dir.closeSync()
  }
  yield batch
}

/** The names in a directory, all at once. */
export const namesIn = (at: string): string[] => [...list(at)].flat()

/** The names in a directory of this size, a batch at a time. */
export function* list(at: string, size?: number): Generator<string[], undefined> {
  let lossy = false
  for (const batch of read<string>(at, size, 'utf8')) {
    const whole = batch.filter((name) => !name.includes(REPLACEMENT))
    lossy ||= whole.length < batch.length
    yield whole
  }
  if (!lossy) return
  // Names that are not UTF-8 are rare, and reading every name as bytes is slow, so they get a second pass.
  for (const batch of read<Buffer>(at, size, 'buffer' as BufferEncoding)) {
    yield batch.filter((name) => name.toString().includes(REPLACEMENT)).map(fromBytes)
  }
}
