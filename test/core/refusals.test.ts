// Each piece of advice that names a command, a variable or an option is followed to the letter, and must cure the error.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { expect } from 'vitest'
import { ALICE, BOB, ROOT, TEAM, tryAs } from '../rigs/child.ts'
import { at, dir, file, link } from '../rigs/files.ts'
import { bindfs, withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const COMMAND = /(have root )?run ((?:chown|chmod|chgrp) .*?)(?=, or|\.$)/gi
const VARIABLE = /set (ACME_\w+)=(\w+)/g

/** Each returns the account and options with which to try again. */
function curesIn(message, account) {
  const commands = [...message.matchAll(COMMAND)].map(([, byRoot, command]) => () => {
    execFileSync('sh', ['-ec', command], byRoot ? {} : { uid: account.uid, gid: account.uid })
    return [account, {}]
  })
  const variables = [...message.matchAll(VARIABLE)].map(([, name, value]) => () => [
    { ...account, env: { ...account.env, [name]: value } },
    {},
  ])
  const options = message.includes('followSymlinks: true') ? [() => [account, { followSymlinks: true }]] : []
  return [...commands, ...variables, ...options]
}

const attempt = (account, [name, ...args], path, options) =>
  tryAs(
    account,
    async ({ pfs }, name, path, args, options) => {
      await pfs[name](path, ...args, { policy: pfs.resolvePolicy({ app: 'acme' }), ...options })
    },
    name,
    path,
    args,
    options,
  )

const READ = ['readPrivateFile']
const WRITE = ['writePrivateFile', 'new']
const APPEND = ['openPrivateFileSync', 'a']
const RECONCILE = ['reconcileFile']
const MANAGED = { ACME_MANAGED: '1' }
const FOR_ALICE = { env: { ACME_UID: '1000', ACME_GID: '1000' } }

function hardLinked(root, mode, owner) {
  fs.linkSync(file(`${root}/other`, mode, owner), at(root, 'f'))
}

/** `layOut` makes `<root>/f` fail for the account, and `cures` is how many pieces of advice can be followed. */
const CASES = {
  "another account's file": {
    account: ALICE,
    call: READ,
    layOut: (root) => file(`${root}/f`, 0o644, BOB),
    code: 'ERR_FOREIGN_OWNER',
    cures: 2,
  },
  "another account's file, met by root": {
    account: ROOT,
    call: WRITE,
    layOut: (root) => file(`${root}/f`, 0o600, BOB),
    code: 'ERR_FOREIGN_OWNER',
    cures: 2,
  },
  "another account's file in a sticky directory": {
    account: ALICE,
    call: READ,
    layOut: (root) => [file(`${root}/f`, 0o644, BOB), dir(root, 0o1777)],
    code: 'ERR_FOREIGN_OWNER',
    cures: 1,
  },
  "another account's secret, written in place": {
    account: ALICE,
    call: APPEND,
    options: { secret: true },
    layOut: (root) => file(`${root}/f`, 0o666, BOB),
    code: 'ERR_FOREIGN_OWNER',
    cures: 1,
  },
  'a file that only another account can read': {
    account: { ...ALICE, env: MANAGED },
    call: WRITE,
    layOut: (root) => file(`${root}/f`, 0o600, BOB),
    code: 'ERR_FOREIGN_OWNER',
    cures: 1,
  },
  'a link': {
    account: ALICE,
    call: WRITE,
    layOut: (root) => link(`${root}/f`, file(`${root}/target`, 0o600, ALICE), 1000),
    code: 'ERR_SYMLINK',
    cures: 1,
  },
  "another account's link": {
    account: ALICE,
    call: READ,
    options: { followSymlinks: true },
    layOut: (root) => link(`${root}/f`, file(`${root}/target`, 0o600, ALICE), 1001),
    code: 'ERR_SYMLINK',
    cures: 1,
  },
  "a link in the place of a database's sidecar": {
    account: ALICE,
    call: ['prepareSqlite'],
    layOut: (root) => link(`${root}/f-wal`, file(`${root}/target`, 0o600, ALICE), 1000),
    code: 'ERR_SYMLINK',
    cures: 0,
  },
  'an open file with two names': {
    account: ALICE,
    call: APPEND,
    layOut: (root) => hardLinked(root, 0o644, ALICE),
    code: 'ERR_HARD_LINK',
    cures: 1,
  },
  "root's file with two names, which is due to the owner": {
    account: FOR_ALICE,
    call: RECONCILE,
    layOut: (root) => hardLinked(root, 0o644),
    code: 'ERR_HARD_LINK',
    cures: 1,
  },
  "root's open file with two names, met by an account": {
    account: ALICE,
    call: RECONCILE,
    layOut: (root) => hardLinked(root, 0o644),
    code: 'ERR_HARD_LINK',
    cures: 1,
  },
  "root's open file": {
    account: ALICE,
    call: APPEND,
    layOut: (root) => file(`${root}/f`, 0o666),
    code: 'ERR_CANNOT_PROTECT',
    cures: 2,
  },
  'a group that this account is not in': {
    account: { ...ALICE, env: MANAGED },
    call: WRITE,
    layOut: (root) => file(`${root}/f`, 0o640, { uid: 1001, gid: TEAM }),
    code: 'ERR_CANNOT_PROTECT',
    cures: 1,
  },
  "root's file where it could be swapped, without /proc": {
    rig: 'mounts',
    account: FOR_ALICE,
    space: withoutProc,
    call: RECONCILE,
    layOut: (root) => file(`${root}/f`),
    code: 'ERR_UNSAFE_ANCESTOR',
    cures: 1,
  },
  'a server that gives every new file to one account': {
    rig: 'bindfs',
    account: ALICE,
    space: () => bindfs(dir('disk', 0o777), dir('mount'), '--create-for-user=1024', '--chown-deny'),
    under: 'mount/',
    call: WRITE,
    layOut: (root) => dir(root.replace('mount', 'disk'), 0o777),
    code: 'ERR_FOREIGN_OWNER',
    cures: 1,
  },
}

for (const [title, { rig = 'root', space, under = '', call, options, layOut, code, cures, ...rest }] of Object.entries(
  CASES,
)) {
  needs(rig)(`following the advice cures ${title}`, async () => {
    const account = { ...rest.account, ...(await space?.()) }
    for (let i = 0; i === 0 || i < cures; i++) {
      const root = `${under}${i}`
      if (!under) dir(root, 0o755, 1000)
      layOut(root)
      const error = await attempt(account, call, at(root, 'f'), options)
      const advice = curesIn(error.message ?? '', account)
      expect({ code: error.code, cures: advice.length }, error.message).toEqual({ code, cures })
      if (cures === 0) return
      const [again, more] = advice[i]()
      expect(await attempt(again, call, at(root, 'f'), { ...options, ...more }), error.message).toEqual({})
    }
  })
}
