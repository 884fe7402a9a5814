import { type PathLike, type Request, request } from '../core/index.js'
import { relabel } from '../errors.js'
import { type NoOptions, refuseOptions } from '../options.js'
import { promised } from '../sys/loop.js'
import { runAsync } from '../sys/task.js'
import { pathOf, type Visitor, walkFrom } from '../tree/walk.js'

async function findIn(req: Request): Promise<string[]> {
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

/**
 * Lists the `*.tar.gz` and `*.tgz` names under a directory, outside `.git` and `node_modules`, as sorted relative
 * paths. A directory that can't be read is an error, since it could hide one.
 */
export function findArchives(dir: PathLike, options?: NoOptions): Promise<string[]> {
  return promised(() => {
    refuseOptions(options)
    return findIn(request(dir, 'dir', {}))
  })
}
