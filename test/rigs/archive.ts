import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import { dirname } from 'node:path'
import * as tar from 'tar'
import { exportArchive } from '../../src/index.ts'
import { at } from './files.ts'

export const reasons = ({ skipped }) => Object.fromEntries(skipped.map(({ path, reason }) => [path, reason]))

export const pack = (options = {}) => exportArchive(at('src'), { output: at('out/a.tar.gz'), ...options })

/** The mode of each member of an archive, or its target if it is a link. */
export function members(archive) {
  const found = {}
  tar.list({
    file: archive,
    sync: true,
    onReadEntry: ({ path, mode, linkpath }) => Object.assign(found, { [path]: linkpath || mode }),
  })
  return found
}

/** Each entry's type, contents or target, execute bit and time in seconds, by its name's bytes. */
export function describeTree(root, dir = Buffer.from(root), found = {}) {
  for (const name of fs.readdirSync(dir, 'buffer')) {
    const path = Buffer.concat([dir, Buffer.from('/'), name])
    const stat = fs.lstatSync(path)
    const read = () =>
      `${stat.mode & 0o100 ? 'program' : 'file'} ${createHash('sha1').update(fs.readFileSync(path)).digest('hex')}`
    const what = stat.isDirectory() ? 'directory' : stat.isFile() ? read() : `link ${fs.readlinkSync(path, 'latin1')}`
    found[path.toString('latin1', root.length + 1)] = `${what} ${Math.floor(stat.mtimeMs / 1000)}`
    if (stat.isDirectory()) describeTree(root, path, found)
  }
  return found
}

/** A plain tar file of `[name, { type, text, linkpath, size, mode }]`, which no check has seen. */
export function tarOf(...entries) {
  const blocks = entries.flatMap(([path, { text = '', ...fields } = {}]) => {
    const header = new tar.Header({ path, type: 'File', mode: 0o644, mtime: new Date(0), size: text.length, ...fields })
    header.encode()
    const pax = header.needPax ? [new tar.Pax({ path, linkpath: fields.linkpath, size: header.size }).encode()] : []
    return [...pax, header.block, Buffer.concat([Buffer.from(text)], Math.ceil(text.length / 512) * 512)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(1024)])
}

export { backupSqlite } from '../../docs/examples/backup-sqlite.ts'

export function database(path, sql = 'CREATE TABLE t (x); INSERT INTO t VALUES (1)') {
  fs.mkdirSync(dirname(path), { recursive: true })
  execFileSync('sqlite3', [path, sql])
  return path
}
