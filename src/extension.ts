import { invalidPath } from './errors.js'

/** A file extension as people type it (`png`, `.PNG`), as `.png`. It often comes from a URL, so it can't steer a path. */
export function extension(ext: string): string {
  const bare =
    typeof ext === 'string'
      ? ext
          .trim()
          .toLowerCase()
          .replace(/^\.(?!$)/, '')
      : undefined
  if (bare === '') return ''
  if (bare && bare.length <= 32 && /^[\w+-]+(\.[\w+-]+)*$/.test(bare)) return `.${bare}`
  throw invalidPath(ext, "is not a file extension. Use up to 32 letters, digits and dots, such as '.png'.")
}
