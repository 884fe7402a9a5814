import * as pfs from '../../src/index.ts'
import { tryAs } from './child.ts'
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

/** Gives a function that opens the home `h` as an account in another process, and runs `fn` there with it. */
export const openerAs =
  (declared) =>
  (account, fn = () => {}, options = {}, ...args) =>
    tryAs(
      account,
      `async (tools, options, ...args) => (${fn})(await tools.pfs.openHome({ ...options, onFinding() {} }), tools, ...args)`,
      { ...declared, dir: at('h'), ...options },
      ...args,
    )
