import * as tar from 'tar'
import { exportArchive } from '../../src/index.ts'
import { at } from './files.ts'

export const reasons = ({ skipped }) => Object.fromEntries(skipped.map(({ path, reason }) => [path, reason]))

export const pack = (options = {}) => exportArchive(at('src'), { output: at('out/a.tar.gz'), ...options })

/** The mode of each member of an archive, or its target if it is a link. */
export function members(archive) {
  const found = {}
  tar.list({
    file: archive,
    sync: true,
    onReadEntry: ({ path, mode, linkpath }) => Object.assign(found, { [path]: linkpath || mode }),
  })
  return found
}
