import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { copyPrivate, lockPrivateFile, openHome, resolvePolicy } from '../../src/index.ts'
import { backupSqlite, database, reasons } from '../rigs/archive.ts'
import { at, failure, file, link, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

needs('sqlite3')('a copy takes credentials and links as they are, and databases through backupSqlite', async () => {
  for (const name of ['auth.json', '.ssh/id', 'a.log']) file(`old/${name}`)
  link('old/out', '/nowhere')
  execFileSync('mkfifo', [at('old/fifo')])
  const path = database(at('old/chat'))
  const lock = await lockPrivateFile(at('old/instance'))
  expect(await failure(() => copyPrivate(at('old'), at('a/new')))).toMatchObject({ code: 'ERR_NEEDS_BACKUP', path })
  expect(namesIn(at())).toEqual(['old'])
  const result = await copyPrivate(at('old'), at('new'), { backupSqlite, exclude: ['*.log'] })
  await lock.release()
  expect(reasons(result)).toEqual({ 'a.log': 'excluded', fifo: 'special-file', '.private-fs-instance.lock': 'staged' })
  expect({ names: namesIn(at('new')), link: fs.readlinkSync(at('new/out')) }).toEqual({
    names: ['.ssh', 'auth.json', 'chat', 'out'],
    link: '/nowhere',
  })
  expect(execFileSync('sqlite3', [at('new/chat'), 'SELECT x FROM t'], { encoding: 'utf8' })).toBe('1\n')
  expect(at('new')).toBePrivateTree()
})

needs()('one file is copied to its name, and leaves the directory as it is', async () => {
  const policy = resolvePolicy({ managed: true })
  expect(await copyPrivate(file('token'), at('copy'), { policy, secret: true })).toEqual({
    entries: 1,
    bytes: 3,
    skipped: [],
  })
  expect(await failure(() => copyPrivate(at('token'), at('copy')))).toMatchObject({ code: 'EEXIST', path: at('copy') })
  const home = await openHome({ app: 'acme', dir: at('h'), managed: true, secrets: ['keys'], onFinding() {} })
  await home.copyIn(link('alias', 'token'), 'keys/a/token')
  expect(['', 'copy', 'h/keys', 'h/keys/a/token'].map((name) => modeOf(at(name)))).toEqual([0o755, 0o600, 0o700, 0o600])
})

needs()('a tree can be copied into itself, but not onto itself, and a missing one is named', async () => {
  file('h/f')
  file('h/profiles/default/kept')
  await copyPrivate(at('h'), at('h/profiles/default'))
  expect({ names: namesIn(at('h/profiles/default')), inner: namesIn(at('h/profiles/default/profiles')) }).toEqual({
    names: ['f', 'kept', 'profiles'],
    inner: [],
  })
  expect(await failure(() => copyPrivate(at('h'), link('alias', 'h')))).toMatchObject({ code: 'ERR_INVALID_PATH' })
  expect(await failure(() => copyPrivate(at('none'), at('t')))).toMatchObject({ code: 'ENOENT', path: at('none') })
  link('old/profiles', 'elsewhere')
  expect((await failure(() => copyPrivate(at('old'), at('h')))).message).toMatch('a link would take its place')
  expect(textOf(at('h/f'))).toBe('old')
})
