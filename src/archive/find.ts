import { type PathLike, request } from '../core/index.js'
import { relabel } from '../errors.js'
import { runAsync } from '../sys/task.js'
import { pathOf, type Visitor, walkFrom } from '../tree/walk.js'

/**
 * Lists the `*.tar.gz` and `*.tgz` names under a directory, outside `.git` and `node_modules`, as sorted relative
 * paths. A directory that can't be read is an error, since it could hide one.
 */
export async function findArchives(dir: PathLike): Promise<string[]> {
  const req = request(dir, 'dir')
  const found: string[] = []
  const visitor: Visitor = {
    exclude: (relative) => /(^|\/)(\.git|node_modules)$/.test(relative),
    visit({ name, relative }): undefined {
      if (relative && /\.(tar\.gz|tgz)$/i.test(name)) found.push(relative)
    },
    unreadable(entry, error) {
      throw relabel(error, pathOf(req.path, entry))
    },
  }
  await runAsync(walkFrom(req, visitor), req.path)
  return found.sort()
}
