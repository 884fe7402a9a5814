import { util } from '../sys/platform.js'

const { env, stdout, stderr } = process

const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY && env.TERM !== 'dumb'

export function style(format: 'bold' | 'dim' | 'red' | 'yellow' | 'green' | 'cyan', text: string): string {
  return isTerminal(stdout) && !env.NO_COLOR ? util().styleText(format, text, { validateStream: false }) : text
}

export const count = (n: number, one: string, many = `${one}s`): string =>
  `${String(n).replace(/\B(?=(\d{3})+$)/g, ',')} ${n === 1 ? one : many}`

export const print = (lines: readonly string[]): void => void stdout.write(`${lines.join('\n')}\n`)

/** JSON leaves DEL, the C1 controls and the bidi marks as they are, and a terminal would obey them. */
export function printJson(value: unknown): void {
  const escaped = (char: string) =>
    char.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  print([JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu, escaped)])
}

const REDRAW_MS = 100
const CLEAR_LINE = '\r\x1b[K'

let drawn = false
let lastDraw = Date.now()

export function showProgress(text: string): void {
  if (Date.now() - lastDraw < REDRAW_MS || !isTerminal(stdout) || !isTerminal(stderr)) return
  stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1))
  drawn = true
  lastDraw = Date.now()
}

export function clearProgress(): void {
  if (drawn) stderr.write(CLEAR_LINE)
  drawn = false
}
