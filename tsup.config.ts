import fs from 'node:fs'
import { isBuiltin } from 'node:module'
import { defineConfig, type Options } from 'tsup'

const library = { index: 'src/index.ts', testing: 'src/testing/index.ts' }

/** These use `require` and `__filename`, which an app's ESM bundle lacks, so they become part of ours. */
const INLINED = { 'write-file-atomic': 'LICENSE.md', 'signal-exit': 'LICENSE.txt' }

/**
 * Gives them Node's modules without `require`, and the same node:fs as ours, so that one mock covers both. Importing
 * node:fs as ESM takes as long as loading all of this package, so only a `mockable` build does that.
 */
const builtIns = (mockable: boolean): NonNullable<Options['esbuildPlugins']>[number] => ({
  name: 'built-ins',
  setup(build) {
    const importsFs = mockable || build.initialOptions.format === 'cjs'
    build.onResolve({ filter: /^[a-z:_]+$/ }, ({ path, kind, namespace }) => {
      const isOurs = path === 'node:fs' && !importsFs && namespace === 'file'
      return isOurs || (kind === 'require-call' && isBuiltin(path)) ? { path, namespace: 'built-in' } : undefined
    })
    build.onLoad({ filter: /./, namespace: 'built-in' }, ({ path }) => {
      const loaded = `process.getBuiltinModule('${path}')`
      if (path === 'node:fs') return { contents: `export default ${loaded}` }
      const isImported = path === 'fs' && importsFs
      return { contents: isImported ? "import fs from 'node:fs'; module.exports = fs" : `module.exports = ${loaded}` }
    })
  },
})

const common: Options = {
  target: 'node20.19',
  loader: { '.sh': 'text', '.zsh': 'text' },
  removeNodeProtocol: false,
  define: { __filename: '"write-file-atomic"' },
  // One file an entry: each further module costs more to load than its code does to parse.
  splitting: false,
}

fs.rmSync('dist', { recursive: true, force: true })
fs.mkdirSync('dist')
const licences = Object.entries(INLINED).map(
  ([name, file]) => `# ${name}\n\n${fs.readFileSync(`node_modules/${name}/${file}`, 'utf8')}`,
)
fs.writeFileSync('dist/THIRD-PARTY-LICENSES.md', licences.join('\n'))

export default defineConfig([
  {
    ...common,
    entry: { ...library, cli: 'src/cli/main.ts' },
    format: ['esm', 'cjs'],
    dts: { entry: library },
    esbuildPlugins: [builtIns(false)],
    esbuildOptions(options, { format }) {
      // An ESM test suite gets its kit from the mockable build, whichever conditions it has.
      options.entryPoints = format === 'cjs' ? library : { index: library.index, cli: 'src/cli/main.ts' }
      // jest's default set-up throws on import(), so the CommonJS build loads its dependencies with a lazy require.
      if (format === 'cjs') options.supported = { 'dynamic-import': false }
    },
  },
  {
    ...common,
    entry: { mockable: library.index, testing: library.testing },
    format: 'esm',
    esbuildPlugins: [builtIns(true)],
  },
])
