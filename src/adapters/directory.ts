import { createUnplanted, type Options, type PathLike, request } from '../core/index.js'

/** Prepares a directory whose path goes to another program, which will not check it as we do. */
export const prepareDirectory = (path: PathLike, options: Options): string =>
  createUnplanted(request(path, 'dir', options)).path

/** The options for what lies in such a directory: only the directory itself may be a link. */
export const within = ({ policy, secret }: Options): Options => ({ policy, secret })
