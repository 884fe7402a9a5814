import fse from 'fs-extra'
import { invalidArgument } from '../errors.js'
import { PARSED, readOptions } from '../options.js'
import { appName, variableName } from '../policy/policy.js'
import { os, paths } from '../sys/platform.js'

/** The kind of install that `createTempHome` lays out. */
export type Scenario = 'fresh' | 'legacy' | 'managed' | 'container' | 'home-mode'

/** A scratch install of an app. */
export interface TempHome extends Disposable {
  /** The app's home. In a `fresh` install it does not exist yet. */
  readonly dir: string
  /** `HOME`, `TMPDIR`, `<APP>_HOME` and the scenario's variable, for `openHome({ env })` or a child process. */
  readonly env: Record<string, string>
  /** Removes everything. */
  dispose(): void
}

/** Modes by name. A name that ends in a slash is a directory. */
type Layout = Readonly<Record<string, number>>

const install = (dir: number, file: number): Layout => ({
  '/': dir,
  'logs/': dir,
  'sessions/': dir,
  'auth.json': file,
  'config.json': file,
  'logs/app.log': file,
  'sessions/1.json': file,
})

const SCENARIOS: Readonly<Record<Scenario, { layout: Layout; variables?: Record<string, string> }>> = {
  fresh: { layout: {} },
  legacy: { layout: install(0o755, 0o644) },
  managed: { layout: { '/': 0o2770 }, variables: { MANAGED: '1' } },
  container: { layout: { '/': 0o755 }, variables: { CONTAINER: '1' } },
  'home-mode': {
    layout: { '/': 0o701, 'public/': 0o755, 'public/index.html': 0o644 },
    variables: { HOME_MODE: '0701' },
  },
}

/** Lays out an install in a scratch directory. It changes neither `process.env` nor the real home. */
export function createTempHome(options: { app: string; scenario?: Scenario }): TempHome {
  const { app, scenario = 'fresh' } = readOptions<typeof options>(options, { app: PARSED, scenario: PARSED })
  const name = appName(app)
  if (!Object.hasOwn(SCENARIOS, scenario))
    throw invalidArgument('scenario', scenario, `one of ${Object.keys(SCENARIOS).join(', ')}`)
  const { layout, variables } = SCENARIOS[scenario]
  const root = fse.realpathSync(fse.mkdtempSync(paths.join(os().tmpdir(), `${name}-test-`)))
  const HOME = paths.join(root, 'home')
  const TMPDIR = paths.join(root, 'tmp')
  const dir = paths.join(HOME, `.${name}`)

  function make(path: string, mode: number, directory: boolean): void {
    if (directory) fse.ensureDirSync(path)
    else fse.outputFileSync(path, path.endsWith('.json') ? '{}\n' : 'old\n')
    fse.chmodSync(path, mode)
  }
  // The directories above are open, as real ones are, so that they hide no leak from a second account.
  for (const path of [root, HOME, TMPDIR]) make(path, 0o755, true)
  for (const [entry, mode] of Object.entries(layout)) make(paths.join(dir, entry), mode, entry.endsWith('/'))

  const named = Object.entries({ HOME: dir, ...variables }).map(([suffix, value]) => [
    variableName(name, suffix),
    value,
  ])
  const dispose = () => fse.removeSync(root)
  return {
    dir,
    env: { HOME, USERPROFILE: HOME, TMPDIR, ...Object.fromEntries(named) },
    dispose,
    [Symbol.dispose]: dispose,
  }
}
