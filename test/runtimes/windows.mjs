// What only Windows has: drive letters, names in any case, and names that are no files. It prints what it found.

import { spawn } from 'node:child_process'
import fs from 'node:fs'
import { fileURLToPath } from 'node:url'
import * as pfs from 'private-fs'

const attempt = async (call) =>
  Promise.resolve()
    .then(call)
    .then(
      (value) => value,
      (error) => error.code,
    )
const codes = (home) => home.findings.map(({ code }) => code)
const open = (options) => pfs.openHome({ app: 'acme', secrets: ['Token.json'], onFinding() {}, ...options })

async function count() {
  const home = await open({ dir: process.argv[2] })
  for (let i = 0; i < 10; i++) await home.updateJson(process.argv[3], (old) => ({ n: (old?.n ?? 0) + 1 }))
}

async function look() {
  const home = await open()
  const found = { inProfile: codes(home), outside: codes(await open({ dir: 'C:\\outside' })) }

  const spellings = [
    'C:\\work\\a',
    'c:/WORK/b',
    '\\\\?\\C:\\work\\c',
    '\\work\\d',
    new URL('file:///C:/work/e'),
    'D:\\f',
  ]
  for (const path of spellings) await pfs.writePrivateFile(path, 'x')
  found.written = [...fs.readdirSync('C:\\work'), ...fs.readdirSync('D:\\')]

  await home.writeFile('TOKEN.JSON', 'x')
  await home.writeFile('Notes\\a.txt', 'x')
  const { path, skipped } = await home.exportArchive()
  found.secrets = skipped.filter(({ reason }) => reason === 'secret').map((each) => each.path)
  await pfs.importArchive(path, 'D:\\restored')
  found.restored = fs.readdirSync('D:\\restored', { recursive: true })

  const names = ['CON', 'nul.txt', 'a/COM1.log', 'token.json:stream', 'token.json.', 'token.json ', 'a./b']
  found.names = [...new Set(await Promise.all(names.map((name) => attempt(() => home.writeFile(name, 'x')))))]
  const archives = fs.readdirSync('C:\\archives').map((name) => `C:\\archives\\${name}`)
  found.imports = [...new Set(await Promise.all(archives.map((each) => attempt(() => home.importArchive(each)))))]

  const counter = (dir, name) =>
    new Promise((resolve) =>
      spawn(process.execPath, [fileURLToPath(import.meta.url), dir, name], { stdio: 'ignore' }).on('exit', resolve),
    )
  found.exits = await Promise.all([counter(home.dir, 'n.json'), counter(home.dir.toUpperCase(), 'N.JSON')])
  found.count = (await home.readJson('n.json')).n
  console.log(JSON.stringify(found))
}

await (process.argv[2] ? count() : look())
