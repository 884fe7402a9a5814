import * as pfs from '../../src/index.ts'
import { at } from './files.ts'

export const DECLARED = {
  app: 'acme',
  dirs: ['logs', 'sessions'],
  files: ['config.json'],
  secrets: ['auth.json', '.env'],
}

/** Gives a function that opens the home `h` with these names, and no warning. */
export const opener =
  (declared) =>
  (options = {}) =>
    pfs.openHome({ ...declared, dir: at('h'), onFinding() {}, ...options })

export const open = opener(DECLARED)
