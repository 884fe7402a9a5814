import { expect } from 'vitest'

/** What a refusal looks like, for `toMatchObject`. `fix` is a pattern in its message. */
export const refusal = (code, path, fix) => ({
  name: 'PrivateFsError',
  code,
  path,
  message: expect.stringMatching(fix),
})

/** Each call that takes a file. The first two work on it in place. */
export const fileCalls = (api, path, options = {}) => [
  () => api.openPrivateFile(path, 'w', options),
  () => api.reconcileFile(path, options),
  () => api.writePrivateFile(path, 'new', options),
  () => api.readPrivateFile(path, options),
]
