// Each case lays out its input in `root` and names its contenders: `ours`, `bare`, and the peers.
// A case with a `limit` must stay within that multiple of its `bare` contender; one with a `lead` must be that many
// times as fast as its fastest peer; the others have the general goal.

import assert from 'node:assert'
import { execFile, execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import fsp from 'node:fs/promises'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { root as safeRoot } from '@openclaw/fs-safe'
import { createDirectory, createDirectorySync, createFileSync } from '@openclaw/fs-safe/advanced'
import { extractArchive } from '@openclaw/fs-safe/archive'
import { inspectPathPermissions } from '@openclaw/fs-safe/permissions'
import { readSecretFileSync, writeSecretFileAtomic } from '@openclaw/fs-safe/secret'
import { readSecureFile } from '@openclaw/fs-safe/secure-file'
import { tempWorkspace } from '@openclaw/fs-safe/temp'
import { walkDirectory } from '@openclaw/fs-safe/walk'
import * as atomically from 'atomically'
import fse from 'fs-extra'
import * as tar from 'tar'
import writeFileAtomic from 'write-file-atomic'
import * as pfs from '../../dist/index.js'
import { openTree } from './measure.mjs'
import { inProcesses, updaters } from './updaters.mjs'

const run = promisify(execFile)
const here = (name) => fileURLToPath(new URL(name, import.meta.url))
const quietly = (program, ...args) => execFileSync(program, args, { stdio: 'ignore' })
const SIZES = { '1 KiB': 1 << 10, '1 MiB': 1 << 20, '64 MiB': 64 << 20 }
const callsFor = (size) => (size > 1 << 20 ? 1 : size > 1 << 10 ? 10 : 100)
const home = (dir) =>
  pfs.openHomeSync({ app: 'bench', dir, dirs: ['logs'], files: ['config.json'], secrets: ['auth.json'] })
const close = async (opening) => (await opening).close()

function inside(root, depth) {
  const dir = path.join(root, ...Array.from({ length: depth }, (_, i) => `level${i}`))
  fs.mkdirSync(dir, { recursive: true, mode: 0o700 })
  return dir
}

export const cases = {}

/** One case for each interface. `layout` gives `ours` by interface, and the others by form. */
function each(title, interfaces, layout) {
  for (const name of interfaces) {
    cases[`${title}, ${name}`] = async (root) => {
      const { ours, sync, promise, ...rest } = await layout(root, name)
      return {
        ...rest,
        inline: name === 'Sync',
        contenders: { ours: ours[name], ...(name === 'Sync' ? sync : promise) },
      }
    }
  }
}

for (const [suffix, depth, interfaces] of [
  ['', 0, ['promise', 'home', 'Sync']],
  [', 12 deeper', 12, ['promise', 'Sync']],
]) {
  each(`new directory${suffix}`, interfaces, async (root) => {
    const dir = inside(root, depth)
    const [app, safe] = [home(dir), await safeRoot(dir)]
    return {
      calls: 200,
      ours: {
        promise: (i) => pfs.createPrivateDir(`${dir}/${i}`),
        home: (i) => app.createDir(`${i}`),
        Sync: (i) => pfs.createPrivateDirSync(`${dir}/${i}`),
      },
      promise: {
        bare: (i) => fsp.mkdir(`${dir}/${i}`, 0o700),
        'fs-safe': (i) => createDirectory(`${dir}/${i}`, { private: true }),
        'fs-safe Root': (i) => safe.mkdir(`${i}`, { private: true }),
        'fs-extra': (i) => fse.ensureDir(`${dir}/${i}`, 0o700).then(() => fse.chmod(`${dir}/${i}`, 0o700)),
      },
      sync: {
        bare: (i) => fs.mkdirSync(`${dir}/${i}`, 0o700),
        'fs-safe': (i) => createDirectorySync(`${dir}/${i}`, { private: true }),
        'fs-extra': (i) => [fse.ensureDirSync(`${dir}/${i}`, 0o700), fse.chmodSync(`${dir}/${i}`, 0o700)],
      },
    }
  })

  each(`existing directory${suffix}`, interfaces, async (root) => {
    const dir = inside(root, depth)
    const [app, safe, logs] = [home(dir), await safeRoot(dir), `${dir}/logs`]
    return {
      calls: 300,
      ours: {
        promise: () => pfs.createPrivateDir(logs),
        home: () => app.createDir('logs'),
        Sync: () => pfs.createPrivateDirSync(logs),
      },
      promise: {
        bare: () => fsp.mkdir(logs, { recursive: true }).then(() => fsp.chmod(logs, 0o700)),
        'fs-safe Root': () => safe.mkdir('logs', { private: true }),
        'fs-extra': () => fse.ensureDir(logs).then(() => fse.chmod(logs, 0o700)),
      },
      sync: {
        bare: () => [fs.mkdirSync(logs, { recursive: true }), fs.chmodSync(logs, 0o700)],
        'fs-extra': () => [fse.ensureDirSync(logs), fse.chmodSync(logs, 0o700)],
      },
    }
  })

  each(`new file${suffix}`, interfaces, async (root) => {
    const dir = inside(root, depth)
    const [app, safe] = [home(dir), await safeRoot(dir)]
    return {
      calls: 200,
      ours: {
        promise: (i) => close(pfs.openPrivateFile(`${dir}/${i}`, 'wx')),
        home: (i) => close(app.openFile(`${i}`, 'wx')),
        Sync: (i) => fs.closeSync(pfs.openPrivateFileSync(`${dir}/${i}`, 'wx')),
      },
      promise: {
        bare: (i) => close(fsp.open(`${dir}/${i}`, 'wx', 0o600)),
        'fs-safe': async (i) => (await safe.openWritable(`${i}`, { mode: 0o600 })).handle.close(),
      },
      sync: {
        bare: (i) => fs.closeSync(fs.openSync(`${dir}/${i}`, 'wx', 0o600)),
        'fs-safe': (i) => createFileSync(`${dir}/${i}`, { private: true }).close(),
      },
    }
  })
}

for (const [label, size] of Object.entries(SIZES)) {
  const interfaces = size > 1 << 10 ? ['promise', 'Sync'] : ['promise', 'home', 'Sync']
  each(`read ${label}`, interfaces, (root) => {
    const [app, filePath] = [home(root), `${root}/auth.json`]
    fs.writeFileSync(filePath, randomBytes(size), { mode: 0o600 })
    return {
      calls: size > 1 << 20 ? 2 : 200,
      ours: {
        promise: () => pfs.readPrivateFile(filePath),
        home: () => app.readFile('auth.json'),
        Sync: () => pfs.readPrivateFileSync(filePath),
      },
      promise: {
        bare: () => fsp.readFile(filePath),
        'fs-safe': () => readSecureFile({ filePath, io: { maxBytes: size } }),
      },
      // fs-safe's only Sync reader returns text, which is the same job only while the file is small.
      sync: {
        bare: () => fs.readFileSync(filePath),
        ...(size > 1 << 10 ? {} : { 'fs-safe': () => readSecretFileSync(filePath, 'token') }),
      },
    }
  })

  for (const fsync of [true, false]) {
    each(`atomic write ${label}${fsync ? '' : ' without fsync'}`, interfaces, (root) => {
      const [app, file, data, options] = [home(root), `${root}/auth.json`, randomBytes(size), { fsync, mode: 0o600 }]
      // write-file-atomic and atomically leave the directory unflushed, so they are given that step.
      async function flushDir() {
        if (!fsync) return
        const dir = await fsp.open(root)
        await dir.sync().finally(() => dir.close())
      }
      function flushDirSync() {
        if (!fsync) return
        const fd = fs.openSync(root)
        fs.fsyncSync(fd)
        fs.closeSync(fd)
      }
      const bare = { mode: 0o600, flag: 'wx', flush: fsync }
      return {
        calls: fsync ? Math.ceil(callsFor(size) / 4) : callsFor(size),
        rounds: size > 1 << 20 ? 5 : 15,
        ours: {
          promise: () => pfs.writePrivateFile(file, data, { fsync }),
          home: () => app.writeFile('auth.json', data, { fsync }),
          Sync: () => pfs.writePrivateFileSync(file, data, { fsync }),
        },
        promise: {
          bare: () =>
            fsp
              .writeFile(`${file}.tmp`, data, bare)
              .then(() => fsp.rename(`${file}.tmp`, file))
              .then(flushDir),
          'write-file-atomic': () => writeFileAtomic(file, data, { ...options }).then(flushDir),
          atomically: () => atomically.writeFile(file, data, options).then(flushDir),
          'fs-safe': () => writeSecretFileAtomic({ rootDir: root, filePath: file, content: data, durable: fsync }),
        },
        sync: {
          bare: () => [fs.writeFileSync(`${file}.tmp`, data, bare), fs.renameSync(`${file}.tmp`, file), flushDirSync()],
          'write-file-atomic': () => [writeFileAtomic.sync(file, data, { ...options }), flushDirSync()],
          atomically: () => [atomically.writeFileSync(file, data, options), flushDirSync()],
        },
      }
    })
  }

  cases[`cache write ${label}`] = async (root) => {
    const [cache, data] = [await home(root).mediaCache('c'), randomBytes(size)]
    const bare = (i) =>
      fsp
        .writeFile(`${cache.dir}/t`, data, { mode: 0o600 })
        .then(() => fsp.rename(`${cache.dir}/t`, `${cache.dir}/${i}`))
    const reset = () => fse.emptyDirSync(cache.dir)
    return { calls: callsFor(size), rounds: 7, reset, contenders: { ours: () => cache.write(data), bare } }
  }
}

for (const name of ['promise', 'home']) {
  cases[`200 saves of one file at once, ${name}`] = (root) => {
    const [app, file] = [home(root), `${root}/auth.json`]
    const burst = (save) => () => Promise.all(Array.from({ length: 200 }, (_, i) => save(`{"n":${i}}`)))
    const ours = {
      promise: (text) => pfs.writePrivateFile(file, text),
      home: (text) => app.writeFile('auth.json', text),
    }
    const peer = (text) => writeFileAtomic(file, text, { mode: 0o600 })
    return { rounds: 7, lead: 10, contenders: { ours: burst(ours[name]), 'write-file-atomic': burst(peer) } }
  }
}

cases['shared write 1 KiB'] = (root) => {
  const [file, data] = [`${root}/f`, randomBytes(1024)]
  const bare = () => fsp.writeFile(`${file}.tmp`, data, { flush: true }).then(() => fsp.rename(`${file}.tmp`, file))
  return {
    calls: 25,
    contenders: {
      ours: () => pfs.writeSharedFile(file, data),
      bare,
      'write-file-atomic': () => writeFileAtomic(file, data),
    },
  }
}

cases['text of 64 MiB, written and read'] = (root) => {
  const [file, text] = [
    `${root}/f`,
    randomBytes(32 << 20)
      .toString('hex')
      .replaceAll('00', 'é€'),
  ]
  fs.writeFileSync(file, text)
  const ours = () =>
    pfs.writePrivateFile(file, text, { fsync: false }).then(() => pfs.readPrivateFile(file, { encoding: 'utf8' }))
  const bare = () =>
    fsp
      .writeFile(`${file}.tmp`, text)
      .then(() => fsp.rename(`${file}.tmp`, file))
      .then(() => fsp.readFile(file, 'utf8'))
  return { rounds: 3, contenders: { ours, bare } }
}

for (const [label, keys, calls] of [
  ['', 10, 50],
  [' of 1 MiB', 20_000, 3],
]) {
  const seed = (root) => {
    const value = Object.fromEntries(
      Array.from({ length: keys }, (_, i) => [`key${i}`, randomBytes(17).toString('hex')]),
    )
    fs.writeFileSync(`${root}/auth.json`, JSON.stringify({ ...value, count: 0 }, null, 2), { mode: 0o600 })
    return updaters(root)
  }
  for (const name of ['promise', 'home']) {
    cases[`locked JSON update${label}, ${name}`] = (root) => {
      const { promise, home, ...others } = seed(root)
      return { calls, lead: 3, contenders: { ours: { promise, home }[name], ...others } }
    }
  }
  if (keys > 10) continue
  cases['locked JSON update, 4 processes'] = (root) => {
    const names = Object.keys(seed(root)).filter((name) => name !== 'promise' && name !== 'bare')
    const contenders = names.map((name) => [name === 'home' ? 'ours' : name, () => inProcesses(root, name, 4, 250)])
    return { rounds: 5, lead: 2, inline: true, contenders: Object.fromEntries(contenders) }
  }
}

for (const [label, size, interfaces] of [
  ['200 bytes', 200, ['promise', 'home', 'Sync']],
  ['1 MiB', 1 << 20, ['promise', 'Sync']],
]) {
  each(`append ${label}`, interfaces, (root, name) => {
    const [app, file, data] = [home(root), `${root}/log`, size > 200 ? randomBytes(size) : 'x'.repeat(size)]
    return {
      calls: size > 200 ? 10 : 200,
      limit: size > 200 || name === 'Sync' ? undefined : 1 / 5,
      reset: () => fs.writeFileSync(file, '', { mode: 0o600 }),
      ours: {
        promise: () => pfs.appendPrivateFile(file, data),
        home: () => app.appendFile('log', data),
        Sync: () => pfs.appendPrivateFileSync(file, data),
      },
      promise: { bare: () => fsp.appendFile(file, data) },
      sync: { bare: () => fs.appendFileSync(file, data) },
    }
  })
}

for (const [label, files, interfaces] of [
  ['one file', 1, ['promise', 'home']],
  ['1,000 files', 1000, ['promise']],
]) {
  each(`temp directory with ${label}`, interfaces, (root) => {
    const app = home(root)
    function fill(dir) {
      for (let i = 0; i < files; i++) fs.writeFileSync(`${dir}/${i}`, 'x')
      return dir
    }
    const use = (temp) => fill(temp.path) && temp.remove()
    return {
      calls: files > 1 ? 1 : 100,
      lead: files > 1 ? undefined : 2,
      ours: { promise: () => pfs.createPrivateTempDir({ dir: root }).then(use), home: () => app.tempDir().then(use) },
      promise: {
        bare: () => fsp.mkdtemp(`${root}/t-`).then((dir) => fsp.rm(fill(dir), { recursive: true })),
        'fs-safe': () =>
          tempWorkspace({ rootDir: root, prefix: 't-' }).then((temp) => fill(temp.dir) && temp.cleanup()),
      },
    }
  })
}

const ensure = (dir) => fsp.mkdir(dir, { recursive: true }).then(() => fsp.chmod(dir, 0o700))
const narrow = (file) => fsp.chmod(file, 0o600).catch(() => {})

cases['openHome with three names'] = (root) => {
  for (const name of ['config.json', 'auth.json']) home(root).writeFileSync(name, '{}')
  const bare = () =>
    ensure(root)
      .then(() => ensure(`${root}/logs`))
      .then(() => narrow(`${root}/config.json`))
      .then(() => narrow(`${root}/auth.json`))
  return { calls: 100, contenders: { ours: async () => home(root), bare } }
}

cases['openHome with a recorded share'] = (root) => {
  const options = { app: 'bench', dir: `${root}/h`, dirs: ['logs', 'public'], shared: ['public'] }
  pfs.openHomeSync({ ...options, homeMode: '0701' })
  const bare = async () => {
    JSON.parse(await fsp.readFile(`${root}/h/.private-fs.json`, 'utf8'))
    for (const name of ['', ...(await fsp.readdir(`${root}/h`))]) await fsp.lstat(`${root}/h/${name}`)
  }
  return { calls: 100, contenders: { ours: () => pfs.openHome(options), bare } }
}

cases['browser profile and log'] = (root) => {
  const app = home(root)
  const log = `${root}/chrome-debug/launch-stderr.log`
  const bare = () =>
    ensure(`${root}/chrome-debug`)
      .then(() => narrow(log))
      .then(() => close(fsp.open(log, 'w', 0o600)))
  return { calls: 100, contenders: { ours: async () => close((await app.browserProfile()).openLog()), bare } }
}

cases['existing SQLite database'] = (root) => {
  const app = home(root)
  const bare = () => Promise.all(['', '-wal', '-shm', '-journal'].map((suffix) => narrow(`${root}/chat.db${suffix}`)))
  return { calls: 100, contenders: { ours: () => app.sqlite('chat.db'), bare } }
}

cases['cache conversion of 1 MiB'] = async (root) => {
  const [cache, input] = [await home(root).mediaCache('c'), `${root}/input`]
  fs.writeFileSync(input, randomBytes(1 << 20))
  const convert = (output) => run('cp', [input, output])
  const bare = (i) => convert(`${cache.dir}/${i}`).then(() => narrow(`${cache.dir}/${i}`))
  return { calls: 5, contenders: { ours: () => cache.produce(convert), bare } }
}

/** About the size of nvm: 120 functions in 4,000 lines. */
const FUNCTIONS = Array.from({ length: 120 }, (_, i) => {
  const lines = Array.from(
    { length: 8 },
    (_, j) => `if [ "$1" = 'v${j}' ]; then\nlocal dir\ndir="$(command ls "$2/${j}")"\nfi`,
  )
  return `tool_${i}() {\n${lines.join('\n')}\n}`
}).join('\n')

for (const [label, shell, command, functions] of [
  ['that changes nothing', 'bash', 'true', ''],
  ['that changes nothing, in dash', 'dash', 'true', ''],
  ['that changes nothing, in zsh', 'zsh', 'true', ''],
  ['that changes a variable', 'bash', 'export N=$$', ''],
  ['with 120 functions', 'bash', 'true', FUNCTIONS],
]) {
  cases[`shell command ${label}`] = async (root) => {
    const { bootstrap, wrap } = await home(root).shellSnapshot()
    fs.writeFileSync(`${root}/env.functions`, functions)
    await run(shell, ['-c', `. ${root}/env.functions; ${bootstrap}`])
    const save = (dump, suffix) => `t=$(mktemp "$0.XXXXXX"); ${dump} >"$t"; mv "$t" "$0${suffix}"`
    const saveBoth = `${save('export -p', '')}; ${save('pwd', '.cwd')}`
    await run(shell, ['-c', saveBoth, `${root}/env`])
    const bare = `cd "$(cat "$0.cwd")"; . "$0"; . "$0.functions"; ${command}; ${saveBoth}`
    return {
      calls: 5,
      contenders: {
        ours: () => run(shell, ['-c', wrap(command)]),
        bare: () => run(shell, ['-c', bare, `${root}/env`]),
      },
    }
  }
}

for (const [label, entries, width] of [
  ['10', 10],
  ['100,000', 100_000],
  ['100,000 in small directories', 100_000, 5],
]) {
  const settings = entries > 10 ? { rounds: 5 } : { calls: 20 }
  cases[`audit of ${label}`] = (root) => {
    const tree = openTree(fs, `${root}/t`, entries, width)
    async function safe() {
      for (const entry of (await walkDirectory(tree)).entries) await inspectPathPermissions(entry.path)
    }
    return {
      ...settings,
      limit: 2,
      contenders: {
        ours: () => pfs.auditTree(tree),
        bare: () => quietly('find', tree, '-perm', '/77'),
        'fs-safe': safe,
      },
    }
  }
  cases[`repair of ${label}`] = (root) => {
    const tree = openTree(fs, `${root}/t`, entries, width)
    const reset = () => quietly('chmod', '-R', 'go+rX', tree)
    return {
      rounds: entries > 10 ? 5 : 41,
      reset,
      limit: 1.5,
      contenders: { ours: () => pfs.reconcileTree(tree), bare: () => quietly('chmod', '-R', 'go-rwx', tree) },
    }
  }
}

for (const [work, method, ...program] of [
  ['audit', 'audit', 'find', '.', '-perm', '/77'],
  ['repair', 'reconcile', 'chmod', '-R', 'go-rwx', '.'],
]) {
  cases[`${work} of 100,000, home`] = (root) => {
    const [app, cwd] = [home(openTree(fs, `${root}/t`, 100_000)), `${root}/t`]
    const reset = () => quietly('chmod', '-R', 'go+rX', cwd)
    const bare = () => execFileSync(program[0], program.slice(1), { cwd, stdio: 'ignore' })
    return { rounds: 3, reset, limit: work === 'audit' ? 2 : 1.5, contenders: { ours: () => app[method](), bare } }
  }
}

cases['audit of 100,000, command'] = (root) => {
  const tree = openTree(fs, `${root}/t`, 100_000)
  const ours = () =>
    run(process.execPath, [here('../../dist/cli.js'), 'audit', tree]).catch(({ stdout }) =>
      assert.match(stdout, /100,000 entries scanned/),
    )
  return { rounds: 5, limit: 2, inline: true, contenders: { ours, bare: () => quietly('find', tree, '-perm', '/77') } }
}

/** Each lays out a directory to export, import and copy. */
const SOURCES = {
  "npm's directory"(dir) {
    const npm = fs.realpathSync(execFileSync('which', ['npm'], { encoding: 'utf8' }).trim())
    // fs-safe refuses links.
    fs.cpSync(path.resolve(npm, '../..'), dir, {
      recursive: true,
      filter: (each) => !fs.lstatSync(each).isSymbolicLink(),
    })
  },
  '4 files of 16 MiB'(dir) {
    for (let i = 0; i < 4; i++) fse.outputFileSync(`${dir}/${i}`, randomBytes(8 << 20).toString('hex'))
  },
}

for (const [label, layOut] of Object.entries(SOURCES)) {
  cases[`export of ${label}`] = (root) => {
    layOut(`${root}/src`)
    const ours = () => pfs.exportArchive(`${root}/src`, { output: `${root}/ours.tgz` })
    return {
      rounds: 3,
      limit: 1,
      contenders: { ours, bare: () => quietly('tar', 'czf', `${root}/gnu.tgz`, '-C', root, 'src') },
    }
  }

  for (const fsync of label.includes('npm') ? [false, true] : [false]) {
    function transfer(root, ours, bare, peers) {
      // The last result is set aside, since on ext4 a removal can slow every flush for seconds afterwards.
      const script = 'mkdir -p "$1"; mv "$1" "$1.$$"; mkdir -m 700 "$1"; sync -f "$1"'
      const reset = () => quietly('sh', '-ec', script, 'sh', `${root}/to`)
      // No peer flushes, so a flushed run is set only against the bare program followed by a sync.
      const flushed = () => bare() ?? quietly('sync', '-f', root)
      return {
        rounds: 3,
        reset,
        lead: fsync ? undefined : 2,
        contenders: fsync ? { ours, bare: flushed } : { ours, bare, ...peers },
      }
    }
    const ending = `${label}${fsync ? '' : ' without fsync'}`

    cases[`import of ${ending}`] = async (root) => {
      const [file, to] = [`${root}/a.tgz`, `${root}/to`]
      layOut(`${root}/src`)
      await pfs.exportArchive(`${root}/src`, { output: file })
      return transfer(
        root,
        () => pfs.importArchive(file, to, { fsync }),
        () => quietly('tar', 'xzf', file, '-C', to),
        {
          'node-tar': () => tar.extract({ file, cwd: to }),
          'fs-safe': () => extractArchive({ archivePath: file, destDir: to, timeoutMs: 60_000 }),
        },
      )
    }

    cases[`copy of ${ending}`] = (root) => {
      const [from, to] = [`${root}/src`, `${root}/to/src`]
      layOut(from)
      return transfer(
        root,
        () => pfs.copyPrivate(from, to, { fsync }),
        () => quietly('cp', '-R', from, to),
        {
          'fs-extra': () => fse.copy(from, to),
          'fs.promises.cp': () => fsp.cp(from, to, { recursive: true }),
        },
      )
    }
  }
}

/** The home's methods, on a small home and a large one, against the plain functions. */
for (const [label, layOut] of [
  ['10 files', (dir) => openTree(fs, dir, 10)],
  ["npm's directory", SOURCES["npm's directory"]],
]) {
  cases[`export, import and copy of ${label}, home`] = (root) => {
    layOut(`${root}/src`)
    const [from, to, output, fsync] = [home(`${root}/src`), `${root}/to`, `${root}/a.tgz`, false]
    async function ours() {
      await from.exportArchive({ output, fsync })
      await home(to).importArchive(output, { fsync })
      await home(to).copyIn(from.dir, 'copy', { fsync })
    }
    async function bare() {
      await pfs.exportArchive(from.dir, { output, fsync })
      await pfs.importArchive(output, to, { fsync })
      await pfs.copyPrivate(from.dir, `${to}/copy`, { fsync })
    }
    return { rounds: 5, reset: () => quietly('rm', '-rf', to), contenders: { ours, bare } }
  }
}

for (const [form, load] of [
  ['import', 'await import'],
  ['require', 'require'],
]) {
  cases[`${form} of the main entry`] = (root) => {
    // Each is loaded by name from a file, as an app does it.
    fs.cpSync(here('../../dist'), `${root}/node_modules/private-fs/dist`, { recursive: true })
    fs.cpSync(here('../../package.json'), `${root}/node_modules/private-fs/package.json`)
    for (const name of ['write-file-atomic', 'signal-exit'])
      fs.cpSync(here(`node_modules/${name}`), `${root}/node_modules/${name}`, { recursive: true })
    const script = `${root}/load.${form === 'import' ? 'mjs' : 'cjs'}`
    fs.writeFileSync(
      script,
      `const start = process.hrtime.bigint(); ${load}(process.argv[2]); const end = process.hrtime.bigint(); console.log(Number(end - start) / 1000)`,
    )
    const time = (name) => () => ({ micros: Number(execFileSync(process.execPath, [script, name])) })
    return {
      rounds: 21,
      limit: 0.5,
      inline: true,
      contenders: { ours: time('private-fs'), bare: time('write-file-atomic') },
    }
  }
}
