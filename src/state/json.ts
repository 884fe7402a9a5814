// JSON files. They hold tokens, so no error quotes one; JSON.parse's own message does, and is never passed on.

import {
  type Outcome,
  READ_OPTIONS,
  type ReadOptions,
  type Request,
  readIfThere,
  WRITE_OPTIONS,
  type WriteOptions,
  writeAsync,
} from '../core/index.js'
import { PrivateFsError } from '../errors.js'
import { CALLBACK, without } from '../options.js'
import { ifAble } from '../sys/io.js'
import { util } from '../sys/platform.js'
import { runAsync } from '../sys/task.js'
import { quote } from '../text.js'
import { UPDATE_OPTIONS, type UpdateOptions, updateAsync } from './update.js'

/** What `readJson` takes. */
export type ReadJsonOptions = Omit<ReadOptions, 'encoding'>

/** What `writeJson` takes. */
export type WriteJsonOptions = Omit<WriteOptions, 'encoding'>

/** What `updateJson` takes. */
export type UpdateJsonOptions = Omit<UpdateOptions, 'encoding'>

export const READ_JSON_OPTIONS = without(READ_OPTIONS, 'encoding')
export const WRITE_JSON_OPTIONS = without(WRITE_OPTIONS, 'encoding')
export const UPDATE_JSON_OPTIONS = without(UPDATE_OPTIONS, 'encoding')

const invalidJson = (path: string, problem: string, fix: string): PrivateFsError =>
  new PrivateFsError('ERR_INVALID_JSON', `${quote(path)} ${problem}. ${fix}, or move it away to start afresh.`, path)

const withoutStrings = (text: string): string => text.replace(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/g, '""')

const lineAt = (text: string, index: number): number => text.slice(0, index).split('\n').length

/** What people and editors put in a JSON file, each as it looks outside strings. */
const MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/\0/, 'a NUL character, as UTF-16 or a crash leaves'],
  [/(?<!:)\/\/|\/\*|^[ \t]*#/m, 'a comment'],
  [/['\u2018-\u201f]/, 'a quotation mark other than the plain double one'],
  [/```/, 'a Markdown code fence'],
  [/\b(NaN|Infinity|undefined|None|True|False)\b/, 'a value from another language, such as NaN or None'],
  [/,\s*[}\]]/, 'a trailing comma'],
  [/(?<=[{,]\s{0,200})[a-z_$][\w$]*\s*:/i, 'a key without quotes'],
  [/(?<=[}\]"\del])[ \t\r]*\n\s*["{[]/, 'two values with no comma between them, or a second document'],
  [/[^ -~\t\r\n]/, 'a character outside quotes that JSON does not allow, such as a non-breaking space'],
  [/(?<![\w.])(?!(true|false|null)\b)[a-z<=]/i, 'text without quotes'],
]

function diagnose(text: string): string {
  const bare = withoutStrings(text)
  for (const [pattern, mistake] of MISTAKES) {
    const index = bare.search(pattern)
    if (index >= 0) return `line ${lineAt(bare, index)} has ${mistake}`
  }
  const slash = text.replaceAll('\\\\', '..').search(/\\(?!["/bfnrt]|u[\da-fA-F]{4}|$)/)
  if (slash >= 0) return `line ${lineAt(text, slash)} has a backslash that should be doubled`
  if (bare.split(/[{[]/).length > bare.split(/[}\]]/).length) return 'it ends before its last bracket is closed'
  return 'its syntax is wrong'
}

function decode(path: string, bytes: Buffer): string {
  try {
    // This also drops a byte-order mark.
    return new (util().TextDecoder)('utf-8', { fatal: true }).decode(bytes)
  } catch {
    throw invalidJson(path, 'is not in UTF-8; it may be UTF-16 or a Windows code page', 'Save it as UTF-8')
  }
}

function parse(path: string, text: string): unknown {
  try {
    return text.trim() === '' ? undefined : JSON.parse(text)
  } catch {
    throw invalidJson(path, `is not JSON: ${diagnose(text)}`, 'Correct it')
  }
}

/** Other languages write 64-bit ids as numbers, which JavaScript would round and we would then write back. */
function refuseRounding(path: string, text: string): void {
  const bare = /\d{16}|\de\+?\d{3}/i.test(text) ? withoutStrings(text) : ''
  for (const { 0: literal, index } of bare.matchAll(/\d[\d.]*(?:e[+-]?\d+)?/gi)) {
    const number = Number(literal)
    if (/^\d+$/.test(literal) ? String(number) === literal : Number.isFinite(number)) continue
    throw invalidJson(
      path,
      `has a number on line ${lineAt(bare, index)} that an update would round`,
      'Put it in quotes',
    )
  }
}

const typeOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1)

const isPlain = (value: unknown): boolean => Array.isArray(value) || typeOf(value) === 'Object'

/** The type of anything in a value that JSON.stringify would turn into `{}`, such as a Map or a forgotten promise. */
function emptiedIn(value: unknown): string | undefined {
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return undefined
  if (!isPlain(value)) return typeOf(value)
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    const type = emptiedIn(inner)
    if (type) return type
  }
  return undefined
}

function format(value: unknown): string {
  // Its own errors name keys, which may come from the file.
  const text = ifAble(() => JSON.stringify(value, null, 2) ?? '')
  const problem = text === undefined ? 'a BigInt or a cycle' : text === '' ? typeof value : emptiedIn(value)
  if (!problem) return `${text}\n`
  throw new PrivateFsError(
    'ERR_INVALID_ARGUMENT',
    `The value is or holds what JSON can't: ${problem}. Await it, or convert it.`,
  )
}

export async function readJson(req: Request<ReadJsonOptions>): Promise<unknown> {
  const bytes = await runAsync(readIfThere(req), req.path)
  return bytes && parse(req.path, decode(req.path, bytes as Buffer))
}

export const writeJson = (req: Request<WriteJsonOptions>, value: unknown): Promise<Outcome> =>
  writeAsync(req, format(value))

export async function updateJson<T>(
  req: Request<UpdateJsonOptions>,
  change: (value: T | undefined) => T | Promise<T>,
): Promise<T> {
  CALLBACK('change', change)
  let result: T | undefined
  await updateAsync(req, async (bytes: Buffer | undefined) => {
    const text = bytes ? decode(req.path, bytes) : ''
    const value = parse(req.path, text)
    // `change` may well alter the value in place.
    const before = `${JSON.stringify(value, null, 2)}\n`
    result = await change(value as T | undefined)
    if (!isPlain(result)) {
      const message = `change returned ${typeOf(result)}. Have it return a plain object or an array.`
      throw new PrivateFsError('ERR_INVALID_ARGUMENT', message)
    }
    const after = format(result)
    if (after === before) return undefined
    refuseRounding(req.path, text)
    return after
  })
  return result as T
}
