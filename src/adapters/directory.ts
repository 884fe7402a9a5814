import { refusePlanted } from '../core/ancestors.js'
import { createDirectory } from '../core/directory.js'
import { type Options, type PathLike, request, serve } from '../core/request.js'

/** Prepares a directory whose path goes to another program, which will not check it as we do. */
export function prepareDirectory(path: PathLike, options: Options): string {
  const req = request(path, 'dir', options)
  refusePlanted(req)
  return serve(req, createDirectory).path
}

/** The options for what lies in such a directory: only the directory itself may be a link. */
export const within = ({ policy, secret }: Options): Options => ({ policy, secret })
