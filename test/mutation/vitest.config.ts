import fs from 'node:fs'
import { defineConfig } from 'vitest/config'

if (!fs.existsSync('/.throwaway-root')) throw new Error('Mutants run only in a throwaway root: npm run test:mutation')

export default defineConfig({
  test: {
    include: ['test/policy/*.test.ts', 'test/core/check.test.ts'],
    setupFiles: 'test/mutation/setup.ts',
    // A thread for each file would take longer than the tests do.
    isolate: false,
  },
})
