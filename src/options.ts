// Checks a call's options before anything happens. One that was ignored could leak or lose data.

import { invalidArgument, PrivateFsError } from './errors.js'
import { printable } from './text.js'

/** Throws if `value` won't do for the option `name`. */
type Check = (name: string, value: unknown) => void

/** A check for every option of `T`, so that the compiler keeps the list complete. */
export type Schema<T> = { readonly [Name in keyof Required<T>]: Check }

const expecting =
  (expected: string, test: (value: unknown) => boolean): Check =>
  (name, value) => {
    if (!test(value)) throw invalidArgument(name, value, expected)
  }

export const FLAG = expecting('true or false', (value) => typeof value === 'boolean')
export const CALLBACK = expecting('a function', (value) => typeof value === 'function')

/** A size, count or age. A NaN would fail every comparison and so lift the limit. */
export const LIMIT = expecting('a number, 0 or more', (value) => typeof value === 'number' && value >= 0)

export const COUNT = expecting(
  'a whole number, 0 or more',
  (value) => Number.isInteger(value) && (value as number) >= 0,
)

// Node takes null for these two, and so do we.
export const ENCODING = expecting("one such as 'utf8'", (value) => value === null || Buffer.isEncoding(value as string))
export const SIGNAL = expecting('an AbortSignal', (value) => value === null || 'aborted' in Object(value))

/** For a value that is checked as it is parsed, still before anything happens. */
export const PARSED: Check = () => {}

/** What people pass out of habit from node:fs. */
const HINTS = new Map([
  ['flag', ' To append, use appendPrivateFile; to write only a new file, pass overwrite: false.'],
  ['flush', ' A write is flushed unless fsync is false.'],
  ['mode', ' The policy decides the mode; writeSharedFile keeps the one that a file has.'],
  ['recursive', ' Missing parents are always created.'],
])

function unknownOption(name: string, known: string[]): PrivateFsError {
  const list = known.length > 0 ? `The options are ${known.join(', ')}.` : 'This call has none.'
  return new PrivateFsError(
    'ERR_INVALID_ARGUMENT',
    `There is no option ${printable(name)}. ${list}${HINTS.get(name) ?? ''}`,
  )
}

/** Returns a copy without the undefined ones. As in node:fs, an encoding may stand in place of the options. */
export function readOptions<T extends object>(given: NoInfer<T> | string | undefined, schema: Schema<T>): T {
  const options: Record<string, unknown> = {}
  if (given === undefined || given === null) return options as T
  const source = (typeof given === 'string' && 'encoding' in schema ? { encoding: given } : given) as typeof options
  if (typeof source !== 'object' || Array.isArray(source)) {
    throw invalidArgument('options', given, 'an object of named options')
  }
  for (const name in source) {
    if (!Object.hasOwn(schema, name) && source[name] !== undefined) throw unknownOption(name, Object.keys(schema))
  }
  for (const name in schema) {
    const value = source[name]
    if (value === undefined) continue
    schema[name](name, value)
    options[name] = value
  }
  return options as T
}

export function without<T, Name extends keyof T>(schema: Schema<T>, name: Name): Schema<Omit<T, Name>> {
  const { [name]: _, ...rest } = schema
  return rest as unknown as Schema<Omit<T, Name>>
}

/** The options of a call that has none, and that would do harm by ignoring one. */
export type NoOptions = Record<string, never>

export const refuseOptions = (given: NoOptions | undefined): void => void readOptions<object>(given, {})
