// npm run test:mutation, as root on Linux. A mutant of the refuse-root guard must never see this machine's directories,
// so Stryker works on a copy of the project in a throwaway root. Arguments, such as --mutate FILE, go to Stryker.

import { spawnSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'mutation-'))
const node = ['bin', 'lib'].map((name) => path.resolve(process.execPath, '../..', name))
const script = `test -e /.throwaway-root
umask 022
mkdir /tmp/copy
cd /tmp/copy
cp -R "$1/src" "$1/package.json" "$1/tsconfig.json" .
mkdir test
cp -R "$1/test/core" "$1/test/mutation" "$1/test/policy" "$1/test/rigs" test
cp -R "$1/node_modules" .
node=$2
shift 2
"$node" node_modules/.bin/stryker run test/mutation/stryker.json "$@"
exec "$node" test/mutation/score.mjs mutation.json`
const enter = ['-mpf', path.resolve('test/rigs/throwaway-root.sh'), root, process.cwd(), ...node, '--']
const command = ['sh', '-ec', script, 'sh', process.cwd(), process.execPath, ...process.argv.slice(2)]
const { status, error } = spawnSync('unshare', [...enter, ...command], { stdio: 'inherit' })
fs.rmdirSync(root)
if (error) throw error
process.exitCode = status ?? 1
