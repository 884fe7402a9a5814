import { request } from '../core/index.js'
import { CALLBACK, PARSED, readOptions, type Schema } from '../options.js'
import { appName, POLICY_OPTIONS, policyFrom, readDeclared } from '../policy/policy.js'
import { SecretList } from '../state/secret-list.js'
import { promised } from '../sys/loop.js'
import { runAsync, runSync, type Task, tolerating } from '../sys/task.js'
import type { Finding } from '../tree/findings.js'
import { homeDirectory, homePolicy } from './directory.js'
import { bind } from './methods.js'
import { Names } from './names.js'
import { keepRecord } from './record.js'
import { startUp } from './startup.js'
import { sweepHome } from './sweep.js'
import type { Home, HomeOptions } from './types.js'

const MAX_WARNED = 10

function warn(findings: readonly Finding[]): void {
  const lines = findings
    .slice(0, MAX_WARNED)
    .map(({ message, remedy }) => (remedy ? `${message} Remedy: ${remedy}` : message))
  if (findings.length > MAX_WARNED) lines.push(`and ${findings.length - MAX_WARNED} more, in home.findings`)
  process.emitWarning(lines.join('\n'), { type: 'PrivateFsWarning', code: 'PRIVATE_FS_FINDINGS' })
}

const HOME_OPTIONS: Schema<HomeOptions> = {
  ...POLICY_OPTIONS,
  dir: PARSED,
  dirs: PARSED,
  files: PARSED,
  secrets: PARSED,
  shared: PARSED,
  onFinding: CALLBACK,
}

function* open(given: HomeOptions): Task<Home> {
  const options = readOptions(given, HOME_OPTIONS)
  const declared = readDeclared({ ...options, app: appName(options.app) })
  const dir = homeDirectory(options.dir, policyFrom(declared), options.env)
  const settled = homePolicy(dir, declared)
  // A run that leans on the record may be a script that knows only some of the app's names.
  const recorded = settled.source === 'record' ? settled.record?.shared : undefined
  const names = new Names(dir, options, recorded)
  const home = request(dir, 'home', { policy: settled.policy, followSymlinks: true })
  const findings = startUp(home, names, settled.record ? undefined : declared)
  findings.push(...(yield* keepRecord(home, settled, names.shared)))
  const secretList = new SecretList(dir, settled.policy)
  yield* tolerating(sweepHome(home, names, secretList))
  if (options.onFinding) for (const finding of findings) options.onFinding(finding)
  else if (findings.length > 0) warn(findings)
  return bind(dir, settled, names, secretList, findings)
}

/** The synchronous form of `openHome`. */
export function openHomeSync(options: HomeOptions): Home {
  return runSync(open(options))
}

/**
 * An app's whole start-up: resolves the policy, creates or narrows the home and its declared names, and binds the rest
 * of the library to them. It throws only about the home itself; whatever else it can't fix is a finding.
 */
export function openHome(options: HomeOptions): Promise<Home> {
  return promised(() => runAsync(open(options)))
}
