import fs from 'node:fs'
import path from 'node:path'
import Database from 'libsql'
import { expect, test } from 'vitest'
import * as pfs from '../src/index.ts'
import * as kit from '../src/testing/index.ts'
import { exec, must } from './rigs/child.ts'
import { at, dir, file, link, modeOf, namesIn, textOf } from './rigs/files.ts'
import { needs } from './rigs/needs.ts'
import { which } from './rigs/rigs.ts'

const repo = process.cwd()
const pages = [
  'README.md',
  ...namesIn('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]
const blocksIn = (language) => (page) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map((match) => match[1])
const blocks = blocksIn('ts')
const tsx = (script, args = [], env = {}) =>
  must([process.execPath, '--import', 'tsx', script, ...args], { cwd: repo, env })
const example = (name, args = [], env = {}) => tsx(`docs/examples/${name}.ts`, args, env)
const inHome = (...parts) => path.join(process.env.HOME, '.acme', ...parts)

function project() {
  for (const name of ['@types', 'libsql', 'pino', 'playwright-core', 'tar', 'vitest', 'winston'])
    link(`node_modules/${name}`, path.join(repo, 'node_modules', name))
  link('node_modules/private-fs', repo)
}

needs()('every example and every code block type-checks', async () => {
  project()
  // Node 20's types lack node:sqlite, so that example is only run.
  const examples = namesIn('docs/examples')
    .filter((name) => name !== 'sqlite.ts')
    .map((name) => file(name, 0o644, { text: textOf(`docs/examples/${name}`) }))
  file('package.json', 0o644, { text: '{ "type": "module" }' })
  const files = [...examples, ...pages.flatMap(blocks).map((text, i) => file(`${i}.mts`, 0o644, { text }))]
  const options = [
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--target',
    'esnext',
    '--types',
    'node',
  ]
  expect(
    await exec([process.execPath, path.join(repo, 'node_modules/typescript/bin/tsc'), ...options, ...files], {
      cwd: at(),
    }),
  ).toMatchObject({ status: 0, stdout: '' })
})

test('the reference names every export and error code, and each link leads to a file', () => {
  const codes = textOf('src/errors.ts').match(/ERR_[A-Z_]+/g)
  const reference = textOf('docs/api.md') + textOf('docs/testing.md')
  expect([...Object.keys(pfs), ...Object.keys(kit), ...codes].filter((name) => !reference.includes(name))).toEqual([])
  for (const page of pages) {
    const targets = [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map((match) =>
      path.join(path.dirname(page), match[1]),
    )
    expect(targets.filter((target) => !fs.existsSync(target))).toEqual([])
    for (const [link, name, anchor] of textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#([^)]+)/g)) {
      const headings = textOf(name ? path.join(path.dirname(page), name) : page).match(/(?<=^#+ ).*/gm)
      const anchors = headings.map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      )
      expect(anchors, `${page} ${link}`).toContain(anchor)
    }
  }
})

needs()("the README's start-up runs", async () => {
  project()
  await tsx(file('readme.mts', 0o644, { text: blocks('README.md')[0] }))
  expect(inHome()).toBePrivateTree()
  expect(namesIn(inHome())).toContain('auth.json')
})

needs()("the guide's gateway runs, and its test passes", async () => {
  project()
  file('package.json', 0o644, { text: '{ "type": "module" }' })
  for (const text of blocksIn('js')('docs/guide.md')) file(/^\/\/ (.*)/.exec(text)[1], 0o644, { text })
  const options = { cwd: at(), env: { NO_COLOR: '1', VITEST: undefined } }
  expect(await must([process.execPath, 'gateway.js'], options)).toMatch(/Messages: 1.*auth.json \(secret\)/s)
  expect(inHome()).toBePrivateTree()
  expect(await must([process.execPath, 'node_modules/vitest/vitest.mjs', 'run'], options)).toMatch('1 passed')
})

needs()('the recipes for XDG directories and profiles run', async () => {
  project()
  const env = { XDG_CONFIG_HOME: undefined, XDG_STATE_HOME: undefined }
  const [xdg, ...profiles] = blocks('docs/moving.md').map((text, i) => file(`${i}.mts`, 0o644, { text }))
  for (const script of profiles) await tsx(script)
  fs.writeFileSync(inHome('config.json'), '{}')
  fs.copyFileSync('docs/examples/backup-sqlite.ts', at('backup-sqlite.ts'))
  await must(
    [process.execPath, '-e', "new (require('libsql'))(process.argv[1]).exec('CREATE TABLE t (a)')", inHome('chat.db')],
    { cwd: repo },
  )
  await tsx(xdg, ['--move-in'], env)
  expect(inHome('../.local/state/acme/profiles/work/auth.json')).toHaveMode(0o600)
  expect({ config: namesIn(inHome('../.config/acme')), state: namesIn(inHome('../.local/state/acme')) }).toEqual({
    config: ['config.json'],
    state: ['chat.db', 'profiles'],
  })
})

needs()('the gateway heals an old install, as the variables say', async () => {
  for (const [env, home, config] of [
    [{}, '0700', '0600'],
    [{ ACME_HOME_MODE: '0701' }, '0701', '0600'],
    [{ ACME_MANAGED: '1' }, '0755', '0644'],
  ]) {
    expect(await example('gateway', [], env)).toMatch(
      new RegExp(
        `ERR_LOCKED.*Token read back.*Transcript: 2 lines.*sees: hello.*came back ."hello"., and the token did not.*0755 +${home} +\\.\n.*0644 +${config} +config.json`,
        's',
      ),
    )
  }
  const token = file('given/auth.json')
  const said = await example('gateway', [at('given')])
  expect(said.match(/refreshed|reused/g).sort()).toEqual(['refreshed', 'reused'])
  expect(new Set(said.match(/not-a-real-token-\d+/g)).size).toBe(1)
  expect([textOf(token), modeOf(token)]).toEqual(['old', 0o600])
})

needs('chromium')('the Playwright example runs', async () => {
  expect(await example('playwright', [], { CHROMIUM: which('chromium') })).toBe('Private profile\n')
  expect(inHome('chrome-debug')).toBePrivate()
})

needs()('pino and winston write private logs, rotated ones too', async () => {
  await example('logs')
  expect(namesIn(inHome('logs'))).toEqual(expect.arrayContaining(['pino.log', 'winston.log', 'winston1.log']))
  expect(textOf(inHome('logs/pino.log'))).toMatch('started')
  expect(inHome()).toBePrivateTree()
})

if (process.getBuiltinModule('node:sqlite')) {
  needs()('a live node:sqlite database is exported and restored', async () => {
    await example('restore', [(await example('sqlite')).trim()], { ACME_HOME: at('restored') })
    const db = new Database(at('restored/chat.db'))
    expect(db.prepare('SELECT text FROM chat').get().text).toBe('hello')
    db.close()
  })
}

needs()('a restored export follows the policy', async () => {
  file('source/sessions/1.json')
  dir('source/empty')
  const archive = (await pfs.exportArchive(at('source'), { app: 'acme' })).path
  await kit.withUmask(0o007, () => example('restore', [archive], { ACME_MANAGED: '1' }))
  expect(['empty', 'sessions/1.json'].map((name) => modeOf(inHome(name)))).toEqual([0o770, 0o660])
  expect([textOf(inHome('sessions/1.json')), namesIn(inHome())]).toEqual([
    'old',
    ['.private-fs.json', 'empty', 'sessions'],
  ])
})

needs()('a restore keeps a share open, and overwrites nothing', async () => {
  file('source/public/index.html')
  const archive = (await pfs.exportArchive(at('source'), { app: 'acme' })).path
  await example('restore', [archive], { ACME_HOME_MODE: '0701' })
  expect(['', 'public', 'public/index.html'].map((name) => modeOf(inHome(name)))).toEqual([0o701, 0o755, 0o644])
  await expect(example('restore', [archive])).rejects.toThrow('EEXIST')
})

needs()('an old directory is moved in with its credentials', async () => {
  for (const name of ['auth.json', 'logs/a.log']) file(`old/${name}`)
  await example('move-in', [at('old')])
  expect({ token: textOf(inHome('auth.json')), logs: namesIn(inHome('logs')) }).toEqual({ token: 'old', logs: [] })
  expect(inHome()).toBePrivateTree()
})
