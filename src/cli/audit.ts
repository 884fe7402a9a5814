import { protectionOf } from '../core/admit.js'
import { absolute, type Request, request, serve } from '../core/request.js'
import { trace } from '../core/trace.js'
import { hasCode } from '../errors.js'
import { adoptOwner, homeDirectory } from '../home/directory.js'
import { GROUP_AND_OTHER } from '../policy/mode.js'
import { type Policy, resolvePolicy } from '../policy/policy.js'
import { octal, quote } from '../text.js'
import { scanTree } from '../tree/scan.js'
import { innerNames } from '../tree/select.js'
import { pathOf } from '../tree/walk.js'
import { AuditReport } from './report.js'
import { clearProgress, count, print, printJson, showProgress } from './terminal.js'

export interface AuditFlags {
  app?: string
  fix?: boolean
  exclude?: string[]
  force?: boolean
  strict?: boolean
  json?: boolean
}

/** Root acts for the directory's owner. If anyone could have planted it, the audit reports that owner instead. */
function policyFor(req: Request): Policy {
  try {
    return adoptOwner(req)
  } catch (error) {
    if (hasCode(error, 'ERR_UNSAFE_ANCESTOR')) return req.policy
    throw error
  }
}

function isProtected(req: Request): boolean {
  const { real, stat } = trace(req.path, req.caller)
  return protectionOf(req, real, stat) !== undefined
}

/** Returns whether the tree is private. */
export async function audit(given: string | undefined, flags: AuditFlags): Promise<boolean> {
  const { app, fix = false, force, strict, json } = flags
  if (fix && given === undefined && app === undefined) throw new Error('--fix needs a directory or --app.')
  const declared = resolvePolicy({ app })
  const dir = app === undefined ? absolute(given ?? '.') : homeDirectory(given, declared)
  const req = request(dir, 'dir', { policy: declared })
  const policy = policyFor(req)
  const exclude = innerNames(dir, '--exclude', flags.exclude)

  const mustAsk = !policy.managed && (policy.dirMode & GROUP_AND_OTHER) !== 0 && exclude.length === 0 && !force
  if (fix && mustAsk) {
    const found = `The home mode ${octal(policy.dirMode)} lets other accounts in, so something here may be shared on purpose.`
    throw new Error(`${found} Name each shared path with --exclude, or pass --force to narrow everything.`)
  }
  const words = [
    'private-fs audit',
    quote(dir),
    app && `--app ${policy.app}`,
    ...exclude.map((name) => `--exclude ${quote(`./${name}`)}`),
    '--fix',
  ]
  const fixCommand =
    fix || serve(req, isProtected)
      ? undefined
      : words.filter(Boolean).join(' ') +
        (mustAsk ? '  # add --exclude for each shared path, or --force' : force ? ' --force' : '')
  const text = new AuditReport({
    dir,
    policy,
    fixCommand,
    excluded: exclude.map((relative) => pathOf(dir, { relative })),
  })

  const report = await scanTree(
    dir,
    {
      policy,
      exclude,
      strict,
      maxFindings: json ? undefined : 0,
      onProgress: ({ scanned, total }) =>
        showProgress(`${count(scanned, 'entry', 'entries')} scanned, ${count(total, 'finding')}`),
    },
    // Without --app this may be any directory at all, so root's files in it stay root's.
    {
      repair: fix,
      home: app !== undefined,
      keepOwners: app === undefined,
      ...(json ? {} : { onIssue: text.onIssue, onChange: text.onChange }),
    },
  ).finally(clearProgress)
  if (json) printJson(report)
  else print(text.lines(report))
  return report.ok
}
