import { defineConfig } from 'vitest/config'

// Stryker runs vitest in threads, where the umask can't be set, so only the pure tests take part.
export default defineConfig({ test: { include: ['test/policy/*.test.ts'] } })
