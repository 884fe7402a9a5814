import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'

/** A path in this test's work directory. */
export const at = (...parts) => path.join(process.env.PFS_WORK, ...parts)

export const modeOf = (file) => fs.statSync(file).mode & 0o7777
export const ownerOf = (file) => `${fs.lstatSync(file).uid}:${fs.lstatSync(file).gid}`
export const textOf = (file) => fs.readFileSync(file, 'utf8')
export const namesIn = (dir) => fs.readdirSync(dir).sort()

function finish(target, mode, uid, gid) {
  if (uid !== undefined) fs.chownSync(target, uid, gid)
  fs.chmodSync(target, mode)
  return target
}

export function dir(name, mode = 0o755, uid = undefined, gid = uid) {
  fs.mkdirSync(at(name), { recursive: true })
  return finish(at(name), mode, uid, gid)
}

export function file(name, mode = 0o644, { text = 'old', uid = undefined, gid = uid } = {}) {
  fs.mkdirSync(path.dirname(at(name)), { recursive: true })
  fs.writeFileSync(at(name), text)
  return finish(at(name), mode, uid, gid)
}

export function link(name, target, uid = undefined) {
  fs.mkdirSync(path.dirname(at(name)), { recursive: true })
  fs.symlinkSync(target, at(name))
  if (uid !== undefined) fs.lchownSync(at(name), uid, uid)
  return at(name)
}

/** Fills a directory with empty files. */
export const many = (name, count) => execFileSync('sh', ['-c', `seq ${count} | xargs touch`], { cwd: dir(name) })

/** Every entry below a directory, with its mode and owner. */
export const listing = (root) =>
  Object.fromEntries(
    ['', ...fs.readdirSync(root, { recursive: true })].sort().map((name) => {
      const { mode, uid, gid } = fs.lstatSync(path.join(root, name))
      return [name, `${mode.toString(8)} ${uid}:${gid}`]
    }),
  )

/** What `fn` throws or rejects with. */
export async function failure(fn) {
  try {
    await fn()
  } catch (error) {
    return error
  }
  throw new Error('Expected a failure')
}

/** The promise form and the Sync form of each function of `api`, under the promise form's name. */
export const forms = (api) => [
  ['promise', api],
  ['Sync', new Proxy({}, { get: (_, name) => api[`${String(name)}Sync`] })],
]

/** Writes to and closes a FileHandle or a descriptor. */
export async function finishFile(opened, text = '') {
  fs.writeSync(opened.fd ?? opened, text)
  await (typeof opened === 'number' ? fs.closeSync(opened) : opened.close())
}

export async function eventually(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries === 3000) throw new Error(`Never came true: ${condition}`)
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
}
