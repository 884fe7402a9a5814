import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Tests set the umask, which a worker thread cannot.
    pool: 'forks',
    globalSetup: 'test/rigs/global-setup.ts',
    setupFiles: 'test/rigs/setup.ts',
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
})
