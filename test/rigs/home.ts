import * as pfs from '../../src/index.ts'
import { at } from './files.ts'

export const DECLARED = {
  app: 'acme',
  dirs: ['logs', 'sessions'],
  files: ['config.json'],
  secrets: ['auth.json', '.env'],
}

export const open = (options = {}) => pfs.openHome({ ...DECLARED, dir: at('h'), onFinding() {}, ...options })
