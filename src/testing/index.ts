import type {} from 'vitest'
import type { PrivateMatchers } from './assertions.js'

export {
  assertPrivate,
  assertPrivateTree,
  type PrivateMatchers,
  type PrivateOptions,
  type PrivateTreeOptions,
  privateMatchers,
} from './assertions.js'
export { withoutChmod, withUmask } from './scoped.js'
export { createTempHome, type Scenario, type TempHome } from './temp-home.js'

declare module 'vitest' {
  interface Matchers extends PrivateMatchers {}
}

// Before 3.2, vitest has only this one, which @types/jest shares.
declare global {
  namespace jest {
    interface Matchers<R> extends PrivateMatchers<R> {}
  }
}
