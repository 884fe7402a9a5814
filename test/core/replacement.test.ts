import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import fc from 'fast-check'
import { expect } from 'vitest'
import * as pfs from '../../src/index.ts'
import { ALICE, BOB, readableBy, runAs, TEAM, tryAs } from '../rigs/child.ts'
import { at, dir, file, modeOf, namesIn, ownerOf, textOf } from '../rigs/files.ts'
import { mounts } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('root', 'setfacl')
const setfacl = (entries, path) => execFileSync('setfacl', ['-m', entries, path])
const aclOf = (path) => execFileSync('getfacl', ['-cnp', path], { encoding: 'utf8' })
const CAROL = { uid: 1002 }
const MEMBER = { ...ALICE, groups: [TEAM] }

/** Each way to replace a file and leave its access alone. */
async function replace({ pfs }, how, ...paths) {
  const options = { policy: pfs.resolvePolicy({ [how === 'container' ? how : 'managed']: true }), fsync: false }
  for (const path of paths) {
    if (how === 'shared') await pfs.writeSharedFile(path, 'new', { fsync: false })
    else await pfs[how === 'Sync' ? 'writePrivateFileSync' : 'writePrivateFile'](path, 'new', options)
  }
}
const WAYS = ['managed', 'container', 'Sync', 'shared']

test('who can read a file is the same after a replacement, for any mode, ACL and default ACL', async () => {
  const access = fc.constantFrom('---', 'r--', 'rw-')
  const entry = fc.tuple(fc.constantFrom('u:1001', 'u:1002', 'g:3000', 'g:', 'm:'), access)
  const acl = fc.array(
    entry.map((parts) => parts.join(':')),
    { maxLength: 3 },
  )
  const layout = fc.record({
    mode: fc.constantFrom(0o600, 0o640, 0o644, 0o660, 0o604, 0o666, 0o440, 0o4750),
    own: acl,
    inherited: acl,
    how: fc.constantFrom(...WAYS),
    byRoot: fc.boolean(),
  })
  const layouts = fc.sample(layout, { seed: 11, numRuns: 160 })
  const paths = layouts.map(({ mode, own, inherited }, i) => {
    dir(`${i}`, 0o755, 1000)
    const path = file(`${i}/f`, mode, { uid: 1000, gid: TEAM })
    if (own.length > 0) setfacl(own.join(), path)
    if (inherited.length > 0) setfacl(inherited.map((each) => `d:${each}`).join(), at(`${i}`))
    return path
  })
  const accounts = [
    ALICE,
    BOB,
    CAROL,
    { ...BOB, groups: [TEAM] },
    { uid: 1003, groups: [TEAM] },
    { uid: 1003, groups: [3000] },
    { uid: 1003 },
  ]
  const readers = () => Promise.all(accounts.map((account) => readableBy(account, ...paths)))
  const before = await readers()
  for (const how of WAYS) {
    for (const byRoot of [true, false]) {
      const chosen = paths.filter((_, i) => layouts[i].how === how && layouts[i].byRoot === byRoot)
      await runAs(byRoot ? {} : MEMBER, replace, how, ...chosen)
    }
  }
  expect(await readers()).toEqual(before)
  expect(new Set(paths.map((path) => `${textOf(path)} ${namesIn(`${path}/..`.replace('/f/..', ''))}`))).toEqual(
    new Set(['new f']),
  )
  // The accounts differ in what they can read, so the comparison has something to find.
  expect(new Set(before.map(String)).size).toBe(accounts.length)
})

test("an account that an ACL names keeps its access, and the file's group gains none", async () => {
  for (const how of WAYS) {
    const path = file(how, 0o600, { uid: 1000, gid: TEAM })
    setfacl('u:1002:r', path)
    const before = aclOf(path)
    await replace({ pfs }, how, path)
    expect(aclOf(path)).toBe(before)
    expect(await readableBy({ ...BOB, groups: [TEAM] }, path)).toEqual([])
  }
})

needs('root', 'strace')(
  'the default policy starts no program, and a file stays closed until it has its ACL',
  async () => {
    const prefix = ['strace', '-fy', '-o', at('log'), '-e', 'trace=execve,openat,/chmod']
    await runAs({ prefix }, ({ pfs }, path) => pfs.writePrivateFile(path, 'new'), file('private', 0o664))
    expect(textOf(at('log')).match(/execve\(/g)).toHaveLength(1)
    for (const how of ['managed', 'shared']) {
      setfacl('u:1002:---', file(how, 0o4755))
      await runAs({ prefix }, replace, how, at(how))
      const named = textOf(at('log'))
        .split('\n')
        .filter((line) => /\.private-fs-/.test(line) && !line.includes('(deleted)'))
      const modes = named.flatMap((line) => /, (0\d+)\)/.exec(line)?.[1] ?? [])
      expect({ how, first: new Set(modes.slice(0, -1)), last: modes.at(-1) }).toEqual({
        how,
        first: new Set(['0600']),
        last: '0755',
      })
    }
  },
)

needs('mounts', 'setfacl')(
  'a cp that fails or copies no ACL is an error, and one that leaves an inherited ACL is helped',
  async () => {
    const withCp = async (text, path) =>
      tryAs(
        await mounts('mount --bind "$1" /bin/cp', file(`cp${text.length}`, 0o755, { text: `#!/bin/sh\n${text}` })),
        replace,
        'managed',
        path,
      )
    const onlyMode = 'exec /bin/chmod --reference="$3" "$4"'
    const own = file('own/f', 0o640)
    setfacl('u:1002:r', own)
    for (const cp of ['exit 1', onlyMode]) {
      expect(await withCp(cp, own)).toMatchObject({ code: 'ERR_CANNOT_PROTECT', message: expect.stringMatching('ACL') })
      expect({ text: textOf(own), names: namesIn(at('own')) }).toEqual({ text: 'old', names: ['f'] })
    }
    const plain = file('inherits/f', 0o640)
    setfacl('d:u:1002:r', at('inherits'))
    expect(await withCp(onlyMode, plain)).toEqual({})
    expect({ text: textOf(plain), mode: modeOf(plain), seen: await readableBy(CAROL, plain) }).toEqual({
      text: 'new',
      mode: 0o640,
      seen: [],
    })
  },
)

needs('mounts', 'busybox')("where ls can't show an ACL, a replacement still works", async () => {
  const ls = file('ls', 0o755, { text: '#!/bin/sh\nexec /bin/busybox ls "$@"\n' })
  const path = file('f', 0o640)
  await runAs(await mounts('mount --bind "$1" /bin/ls', ls), replace, 'managed', path)
  expect({ text: textOf(path), mode: modeOf(path) }).toEqual({ text: 'new', mode: 0o640 })
})

test('an owner keeps its access when an account that the ACL names replaces the file', async () => {
  dir('d', 0o2777, 0, TEAM)
  const path = file('d/f', 0o600, { uid: 1001, gid: TEAM })
  setfacl('u:1000:rw', path)
  await runAs(ALICE, replace, 'managed', path)
  const readers = await Promise.all([ALICE, BOB, { ...CAROL, groups: [TEAM] }].map((each) => readableBy(each, path)))
  expect({ text: textOf(path), readers }).toEqual({ text: 'new', readers: [[path], [path], []] })
})

test('a file that only another account can read is not taken from it', async () => {
  dir('d', 0o2770, 1001, TEAM)
  const path = file('d/f', 0o600, { uid: 1001, gid: TEAM })
  for (const how of WAYS) expect(await tryAs(MEMBER, replace, how, path)).toMatchObject({ code: 'ERR_FOREIGN_OWNER' })
  expect({ text: textOf(path), owner: ownerOf(path), names: fs.readdirSync(at('d')) }).toEqual({
    text: 'old',
    owner: `1001:${TEAM}`,
    names: ['f'],
  })
})

for (const name of ['writePrivateFile', 'writeSharedFile']) {
  const write = ({ pfs }, name, path) =>
    pfs[name](path, 'new', name === 'writeSharedFile' ? {} : { policy: pfs.resolvePolicy({ managed: true }) })

  needs('root')(`${name} keeps the group and, if it may, the owner of a shared file`, async () => {
    dir('d', 0o777)
    const path = file('d/f', 0o660, { uid: 1001, gid: TEAM })
    await write({ pfs }, name, path)
    expect(ownerOf(path)).toBe(`1001:${TEAM}`)
    await runAs({ ...ALICE, groups: [TEAM], umask: 0o077 }, write, name, path)
    expect(ownerOf(path)).toBe(`1000:${TEAM}`)
    expect(path).toHaveMode(0o660)
  })

  needs('root')(`${name} won't hand a group's bits to another group`, async () => {
    dir('d', 0o755, 1000)
    const path = file('d/f', 0o640, { uid: 1000, gid: TEAM })
    expect(await tryAs(ALICE, write, name, path)).toMatchObject({
      code: 'ERR_CANNOT_PROTECT',
      message: expect.stringMatching('group 2000'),
    })
    expect([textOf(path), namesIn(at('d'))]).toEqual(['old', ['f']])
    fs.chmodSync(path, 0o644)
    await runAs(ALICE, write, name, path)
    expect(path).toHaveMode(0o644)
  })
}
