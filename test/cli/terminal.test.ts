import { expect } from 'vitest'
import { cliPath, exec, nodePath } from '../rigs/child.ts'
import { cli } from '../rigs/cli.ts'
import { at } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

needs('script', 'linux')('colour appears on a terminal only, and not with NO_COLOR', async () => {
  const onTerminal = async (NO_COLOR) =>
    (
      await exec(['script', '-qec', `${nodePath()} ${cliPath()} audit ${at()}`, '/dev/null'], {
        env: { TERM: 'xterm', NO_COLOR },
      })
    ).stdout
  expect(
    [await onTerminal(undefined), await onTerminal('1'), (await cli(['audit'])).stdout].map((text) =>
      text.includes('\x1b['),
    ),
  ).toEqual([true, false, false])
})
