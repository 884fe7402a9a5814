import { defineConfig } from 'tsup'

const library = { index: 'src/index.ts', testing: 'src/testing/index.ts' }

export default defineConfig({
  entry: { ...library, cli: 'src/cli/main.ts' },
  format: ['esm', 'cjs'],
  target: 'node20.19',
  dts: { entry: library },
  clean: true,
  loader: { '.sh': 'text', '.zsh': 'text' },
  // One file an entry: each further module costs more to load than its code does to parse.
  splitting: false,
  esbuildOptions(options, { format }) {
    if (format !== 'cjs') return
    options.entryPoints = library
    // jest's default set-up throws on import(), so the CommonJS build loads its dependencies with a lazy require.
    options.supported = { 'dynamic-import': false }
  },
})
