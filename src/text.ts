// A file name need not be UTF-8. In our strings, a byte that is not text stands as the lone surrogate U+DC00 + byte.

const RAW_BYTE = /([\udc80-\udcff])/u
// As a literal, this would have Node load its Unicode tables whenever the package is imported.
const UNPRINTABLE = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]`

/** What Node gives for such a byte. */
export const REPLACEMENT = '\ufffd'

export function fromBytes(bytes: Uint8Array): string {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString()
  if (Buffer.from(text).equals(bytes)) return text
  return Array.from(bytes, (byte) => String.fromCharCode(byte < 0x80 ? byte : 0xdc00 + byte)).join('')
}

export function toBytes(text: string): Buffer {
  const parts = text.split(RAW_BYTE)
  return Buffer.concat(parts.map((part, i) => (i % 2 ? Buffer.of(part.charCodeAt(0)) : Buffer.from(part))))
}

/** One spelling for all the names that some file system takes for the same. */
export const caseless = (name: string): string => name.normalize().toLowerCase()

/** A path in the form that a system call needs. */
export const native = (path: string): string | Buffer => (path.isWellFormed() ? path : toBytes(path))

const escapeBytes = (char: string): string => toBytes(char).toString('hex').replace(/../g, '\\x$&')

/** Text that cannot move a terminal's cursor or reorder a line. */
export const printable = (text: string): string => text.replace(new RegExp(UNPRINTABLE, 'gu'), escapeBytes)

/** One word in any POSIX shell. */
export const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`

/** One word that is safe to print and to paste. A shell without `$'…'` reads it as another name, never as a command. */
export function quote(text: string): string {
  if (/^[\w@%+:,./-]+$/.test(text)) return text
  if (printable(text) === text) return shellWord(text)
  return `$'${printable(text.replace(/['\\]/g, escapeBytes))}'`
}

export const octal = (mode: number): string => (mode & 0o7777).toString(8).padStart(4, '0')

/** A value of any type, as an error message shows it. */
export function shown(value: unknown): string {
  if (typeof value === 'string') return printable(JSON.stringify(value))
  return Object(value) === value ? Object.prototype.toString.call(value) : String(value)
}
