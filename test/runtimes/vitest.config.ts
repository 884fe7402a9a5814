import { defineConfig } from 'vitest/config'
import main from '../../vitest.config.ts'

export default defineConfig({
  test: {
    ...main.test,
    include: ['test/runtimes/*.spec.ts'],
    globalSetup: [main.test.globalSetup, 'test/runtimes/pack.ts'],
  },
})
