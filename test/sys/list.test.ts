// Walks on the file systems where a listing is least to be trusted.

import { expect } from 'vitest'
import { runAs } from '../rigs/child.ts'
import { at, dir } from '../rigs/files.ts'
import { staying } from '../rigs/holder.ts'
import { imageAt, mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

function fill({ fs }, dir, count) {
  fs.mkdirSync(dir, { recursive: true })
  for (let i = 0; i < count; i++) fs.writeFileSync(`${dir}/f${i}`, 'x')
}

/** How many of the files each of several exports and audits saw. */
async function countSeen({ pfs }, dir, output, rounds) {
  const counts = []
  for (let round = 0; round < rounds; round++) {
    const seen = [new Set(), new Set()]
    const note = (set) => (name) => !/^f\d+$/.test(name) || !set.add(name)
    await pfs.exportArchive(dir, { output, exclude: note(seen[0]) })
    await pfs.auditTree(dir, { exclude: note(seen[1]) })
    counts.push(...seen.map(({ size }) => size))
  }
  return counts
}

needs('mounts', 'mkfs.btrfs')('on btrfs, no file is missed while another process replaces files', async () => {
  const space = await imageAt(dir('disk'), 'mkfs.btrfs')
  await runAs(space, fill, at('disk/d'), 3000)
  const churn = ({ fs }, dir) =>
    void setImmediate(() => {
      // One file is replaced again and again, and the others in turn.
      for (let i = 0; ; i++) {
        fs.writeFileSync(`${dir}/new`, 'y')
        fs.renameSync(`${dir}/new`, `${dir}/f${i % 2 ? 0 : (i * 7) % 2999}`)
      }
    })
  await staying(space, churn, at('disk/d'))
  expect(await runAs(space, countSeen, at('disk/d'), at('out.tgz'), 5)).toEqual(Array(10).fill(3000))
})

needs('mounts', 'mkfs.ext4')('where entries have no type, one that is deleted costs no other', async () => {
  const space = await imageAt(dir('disk'), 'mkfs.ext4 -O ^filetype')
  await runAs(space, fill, at('disk/d'), 5000)
  async function walk({ pfs, fs }, dir, output) {
    const removeLast = () => {
      let done = false
      return () => {
        if (!done) fs.rmSync(`${dir}/${fs.readdirSync(dir).at(-1)}`)
        done = true
      }
    }
    const { entries, skipped } = await pfs.exportArchive(dir, { output, exclude: removeLast() })
    const { scanned } = await pfs.auditTree(dir, { exclude: removeLast() })
    return { entries, skipped: skipped.map(({ reason }) => reason), scanned }
  }
  expect(await runAs(space, walk, at('disk/d'), at('out.tgz'))).toEqual({
    entries: 5000,
    skipped: ['vanished'],
    scanned: 4999,
  })
})

needs('mounts')('on overlayfs, inode numbers that are huge or that change lose no file', async () => {
  const layout = `cd "$1"; mkdir low high huge changing; mount -t tmpfs none low; mount -t tmpfs none high
    mkdir high/u1 high/w1 high/u2 high/w2 low/d; : >low/d/auth.json; ln low/d/auth.json low/d/.env
    for i in $(seq 40); do echo x >low/d/a$i; ln low/d/a$i low/d/b$i; mkdir low/d/s$i; (cd low/d/s$i; seq 200 | xargs touch); done
    mount -t overlay -o xino=on,lowerdir=low,upperdir=high/u1,workdir=high/w1 none huge
    mount -t overlay -o xino=off,lowerdir=low,upperdir=high/u2,workdir=high/w2 none changing`
  const space = await mounts(layout, at())
  async function walk({ pfs, fs, require }, root, output) {
    const { entries, skipped } = await pfs.exportArchive(`${root}/huge/d`, { output })
    // A remount evicts this file system's unused inodes, as memory pressure would.
    const evict = () => require('node:child_process').execFileSync('mount', ['-o', 'remount', `${root}/changing`])
    const { scanned } = await pfs.auditTree(`${root}/changing/d`, { onProgress: evict })
    return { huge: fs.statSync(`${root}/huge/d/a1`).ino > 2 ** 53, entries, skipped: skipped.length, scanned }
  }
  expect(await runAs(space, walk, at(), at('out.tgz'))).toEqual({
    huge: true,
    entries: 8121,
    skipped: 2,
    scanned: 8123,
  })
})
