import { fs } from '../node.js'
import { fromBytes, native } from '../text.js'

const BATCH = 512
const REPLACEMENT = '\ufffd'

/** A small directory is closed before its first name is given, so depth alone costs no descriptors. */
function* read<T>(at: string, encoding: string): Generator<T[]> {
  const dir = fs.opendirSync(native(at), { bufferSize: BATCH, encoding: encoding as BufferEncoding })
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

/** The names in a directory, a batch at a time. */
export function* list(at: string): Generator<string[], undefined> {
  let lossy = false
  for (const batch of read<string>(at, 'utf8')) {
    const whole = batch.filter((name) => !name.includes(REPLACEMENT))
    lossy ||= whole.length < batch.length
    yield whole
  }
  if (!lossy) return
  // Names that are not UTF-8 are rare, and reading every name as bytes is slow, so they get a second pass.
  for (const batch of read<Buffer>(at, 'buffer')) {
    yield batch.filter((name) => name.toString().includes(REPLACEMENT)).map(fromBytes)
  }
}
