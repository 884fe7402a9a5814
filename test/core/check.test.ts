import fs from 'node:fs'
import { describe, expect, onTestFinished, vi } from 'vitest'
import * as check from '../../src/core/check.ts'
import { request, resolve, trace, wayInto } from '../../src/core/index.ts'
import * as pfs from '../../src/index.ts'
import * as pin from '../../src/sys/pin.ts'
import { ALICE, BOB, readableBy, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, failure, file, finishFile, link, listing, ownerOf, textOf } from '../rigs/files.ts'
import { inThrowawayRoot } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const forAlice = { policy: pfs.resolvePolicy({ owner: { uid: 1000, gid: 1000 } }), followSymlinks: true }
const managed = pfs.resolvePolicy({ managed: true })
const code = async (call) => (await failure(call)).code

// These only look and throw, so they may be shown a system path. `npm run test:mutation` picks them by this name.
describe('called directly', () => {
  const test = needs('root')
  const owner = { uid: 1000, gid: 1000 }
  const PLAN = { mode: 0o600 }

  /** A request by root. The options that are not the request's own go to the policy. */
  function ask(
    path,
    { kind = 'file', caller = 0, secret = false, followSymlinks = true, linked = undefined, ...options } = {},
  ) {
    const policy = pfs.resolvePolicy({ env: {}, ...options })
    return { ...request(path, kind, { policy, secret, followSymlinks }), caller, linked }
  }

  function placeOf(req, intent = 'read') {
    const place = resolve(req, intent)
    onTestFinished(() => place[Symbol.dispose]())
    return place
  }

  function verdict(call) {
    try {
      call()
      return 'allowed'
    } catch (error) {
      return error.code ?? error
    }
  }

  /** What a check says about the entry that a request leads to. */
  function judge(fn, req, ...rest) {
    const place = placeOf(req)
    return verdict(() => fn(req, place, place.stat, ...rest))
  }

  function stub(object, name, fn) {
    const spy = vi.spyOn(object, name).mockImplementation(fn)
    onTestFinished(() => spy.mockRestore())
  }
  const withoutPins = () => stub(pin, 'canPin', () => false)

  /** One test for each row, which starts with its name. */
  function table(promise, rows, fn) {
    for (const [name, ...row] of rows) test(`${promise}: ${name}`, () => fn(...row))
  }

  table(
    'an entry must be of the kind that was asked for',
    [
      ['a file', () => file('f'), 'file', 'allowed'],
      ['a directory', () => dir('d'), 'home', 'allowed'],
      ['a file for a directory', () => file('f'), 'dir', 'ERR_WRONG_TYPE'],
      ['a directory for a database', () => dir('d'), 'database', 'ERR_WRONG_TYPE'],
      ['a device for a file', () => '/dev/null', 'file', 'ERR_WRONG_TYPE'],
      ['a link to a file', () => link('l', file('f')), 'file', 'ERR_SYMLINK'],
    ],
    (make, kind, expected) => {
      const req = ask(make(), { kind })
      const [place, stat] = [placeOf(req), fs.lstatSync(req.path)]
      expect(verdict(() => check.checkEntry(req, place, stat, 'read'))).toBe(expected)
      expect(verdict(() => check.checkCreated(req, place, stat))).toBe(expected)
    },
  )

  table(
    "another account's entry is used only where that is declared",
    [
      ['by default', {}, 0o755, 'read', 'ERR_FOREIGN_OWNER'],
      ['by that account', { caller: 1001 }, 0o755, 'write', 'allowed'],
      ['for that account', { owner: BOB }, 0o755, 'write', 'allowed'],
      ['in a share', { managed: true }, 0o770, 'write', 'allowed'],
      ['in a sticky share', { managed: true }, 0o1777, 'read', 'ERR_FOREIGN_OWNER'],
      ['for a secret written in place', { managed: true, secret: true }, 0o770, 'write', 'ERR_FOREIGN_OWNER'],
    ],
    (options, mode, use, expected) => {
      dir('d', mode)
      expect(judge(check.checkEntry, ask(file('d/f', 0o660, BOB), options), use)).toBe(expected)
    },
  )

  table(
    'a share is advised only where it would help',
    [
      ['in a plain directory', 0o755, 'managed: true'],
      ['in a sticky directory', 0o1777, 'move it away'],
    ],
    (mode, advice) => {
      dir('d', mode)
      const req = ask(file('d/f', 0o660, BOB), { caller: 1000 })
      const place = placeOf(req)
      expect(() => check.checkEntry(req, place, place.stat, 'read')).toThrow(advice)
    },
  )

  table(
    'a new entry that a mount gave to another account must be declared',
    [
      ['by default', {}, 'ERR_FOREIGN_OWNER'],
      ['as the owner', { owner: BOB }, 'allowed'],
      ['in a container', { container: true }, 'allowed'],
      ['for a secret in a container', { container: true, secret: true }, 'ERR_FOREIGN_OWNER'],
      ['for a secret where modes are waived too', { container: true, skipChmod: true, secret: true }, 'allowed'],
    ],
    (options, expected) => {
      expect(judge(check.checkCreated, ask(file('f', 0o600, BOB), options))).toBe(expected)
    },
  )

  // The directory and the file behind the link are each `[mode, uid]`.
  table(
    'behind a link, root uses only what the owner could',
    [
      ['reading a public file', [0o755, 0], [0o644, 0], 'read', 'allowed'],
      ["reading root's secret", [0o755, 1000], [0o600, 0], 'read', 'ERR_SYMLINK'],
      ['reading below a closed directory', [0o700, 0], [0o644, 1000], 'read', 'ERR_SYMLINK'],
      ['reading below a directory that can be crossed', [0o711, 0], [0o600, 1000], 'read', 'allowed'],
      ['writing its own file', [0o755, 0], [0o600, 1000], 'write', 'allowed'],
      ['writing a file that it can only read', [0o755, 1000], [0o644, 0], 'write', 'ERR_SYMLINK'],
      ['replacing in its own directory', [0o755, 1000], [0o600, 0], 'replace', 'allowed'],
      ["replacing in root's directory", [0o755, 0], [0o600, 1000], 'replace', 'ERR_SYMLINK'],
      ['replacing below a closed directory', [0o772, 0], [0o600, 1000], 'replace', 'ERR_SYMLINK'],
      ['replacing its own file in a sticky directory', [0o1777, 0], [0o600, 1000], 'replace', 'allowed'],
      ["replacing root's file in a sticky directory", [0o1777, 0], [0o666, 0], 'replace', 'ERR_SYMLINK'],
      ['looking at a mode, which changes nothing', [0o700, 0], [0o600, 0], 'reconcile', 'allowed'],
    ],
    (parent, [mode, uid], use, expected) => {
      dir('d', ...parent)
      const target = file('d/f', mode, { uid })
      const path = link('l', target)
      expect(judge(check.checkEntry, ask(path, { owner }), use)).toBe(expected)
      // Without the link, or without the owner, the rule does not apply.
      expect(judge(check.checkEntry, ask(target, { owner }), use)).toBe('allowed')
      expect(judge(check.checkEntry, ask(path, { caller: uid }), use)).toBe('allowed')
    },
  )

  table(
    "a closed directory is the caller's choice only if the link lies under it",
    [
      ['inside', 'closed/l', 'allowed'],
      ['deeper inside', 'closed/sub/l', 'allowed'],
      ['beside it, under a longer name', 'closed-not/l', 'ERR_SYMLINK'],
    ],
    (name, expected) => {
      dir('closed', 0o700)
      const path = link(name, file('closed/f', 0o600, ALICE))
      expect(judge(check.checkEntry, ask(path, { owner }), 'read')).toBe(expected)
    },
  )

  table(
    "root passes a closed directory only by its own steady link to the owner's directory",
    [
      ["as systemd's", 0, () => dir('closed/d', 0o700, 1000), 'allowed'],
      [
        'also with another account above the target',
        0,
        () => dir('closed/b', 0o700, 1001) && dir('closed/b/d', 0o700, 1000),
        'allowed',
      ],
      ['not by a link that the owner could move', 1000, () => dir('closed/d', 0o700, 1000), 'ERR_SYMLINK'],
      ["not to root's directory", 0, () => dir('closed/d', 0o755), 'ERR_SYMLINK'],
      ['not to a file', 0, () => file('closed/f', 0o600, ALICE), 'ERR_SYMLINK'],
    ],
    (holder, make, expected) => {
      dir('closed', 0o700)
      dir('links', 0o755, holder)
      const path = link('links/l', make())
      const kind = fs.statSync(path).isFile() ? 'file' : 'dir'
      expect(judge(check.checkEntry, ask(path, { owner, kind }), 'read')).toBe(expected)
    },
  )

  table(
    'a file whose neighbours matter stays out of a directory that anyone can write',
    [
      ['a sticky one', 0o1777, {}, 'ERR_UNSAFE_ANCESTOR'],
      ["but not a group's", 0o775, {}, 'allowed'],
      ['nor one that is missing', undefined, {}, 'allowed'],
      ['nor under a carve-out', 0o777, { container: true }, 'allowed'],
    ],
    (mode, options, expected) => {
      const [req, stat] = [ask(at('d/f'), options), mode && fs.statSync(dir('d', mode))]
      expect(verdict(() => check.refuseWorldWritable(req, at('d'), stat, 'plant a file'))).toBe(expected)
    },
  )

  table(
    'behind a link, root creates only where the owner could',
    [
      ['its own directory', [0o700, 1000], 'allowed'],
      ['a sticky directory', [0o1777, 0], 'allowed'],
      ["root's directory", [0o755, 0], 'ERR_SYMLINK'],
    ],
    (parent, expected) => {
      expect(judge(check.checkCreation, ask(link('l', `${dir('d', ...parent)}/new`), { owner }))).toBe(expected)
    },
  )

  table(
    'nothing is created at a system path',
    [
      ['as given', () => '/usr/bin/acme-missing'],
      ['through a link', () => link('l', '/usr/bin/acme-missing')],
    ],
    (make) => expect(judge(check.checkCreation, ask(make()))).toBe('ERR_PROTECTED_PATH'),
  )

  table(
    'a path is judged both as given and as resolved',
    [
      ['neither is protected', '/srv/app/a', '/srv/app/b', false, false],
      ['a system path as given', '/var/lib', '/srv/app/b', true, true],
      ['a system path as resolved', '/srv/app/a', '/var/lib', true, true],
      ['a home as given', '/home/kim', '/srv/app/b', false, true],
      ['a home as resolved', '/srv/app/a', '/home/kim', false, true],
    ],
    (given, real, system, guarded) => {
      const [req, stat] = [ask(given, { kind: 'dir' }), fs.statSync(dir('d'))]
      expect([check.isSystem(req, real), check.isProtected(req, real, stat)]).toEqual([system, guarded])
      expect(verdict(() => check.refuseProtected(req, real, stat))).toBe(guarded ? 'ERR_PROTECTED_PATH' : 'allowed')
    },
  )

  function hardLinked() {
    fs.linkSync(file('f'), at('alias'))
    return at('alias')
  }

  table(
    'a mode or owner is changed only where that reaches nothing else',
    [
      ['a file', () => file('f'), {}, 'allowed'],
      ['a directory, which has several links', () => dir('d/sub') && at('d'), {}, 'allowed'],
      ['a system directory', () => '/etc', {}, 'ERR_PROTECTED_PATH'],
      ['a sticky directory', () => dir('d', 0o1777), {}, 'ERR_PROTECTED_PATH'],
      ['a file with two names', hardLinked, {}, 'ERR_HARD_LINK'],
      ["root's file, for an owner", () => file('f'), { owner }, 'allowed'],
      ["root's file behind a link, for an owner", () => link('l', file('f', 0o666)), { owner }, 'ERR_SYMLINK'],
      ["the owner's file behind a link", () => link('l', file('f', 0o644, ALICE)), { owner }, 'allowed'],
    ],
    (make, options, expected) => expect(judge(check.checkChange, ask(make(), options), PLAN)).toBe(expected),
  )

  table(
    'root changes its own file only where no other account could swap it',
    [
      ["in another account's directory, which is held", { dirUid: 1000, pins: true }, 'allowed'],
      ["in another account's directory", { dirUid: 1000 }, 'ERR_UNSAFE_ANCESTOR'],
      ['in its own directory', { dirUid: 0 }, 'allowed'],
      ["unless the file is that account's", { dirUid: 1000, uid: 1000 }, 'allowed'],
      ['unless the caller is not root', { dirUid: 1001, caller: 1000 }, 'allowed'],
    ],
    ({ dirUid, uid = 0, caller = 0, pins = false }, expected) => {
      if (!pins) withoutPins()
      dir('d', 0o755, dirUid)
      expect(judge(check.checkChange, ask(file('d/f', 0o644, { uid }), { caller }), PLAN)).toBe(expected)
    },
  )

  table(
    'a path for another program has nothing on it that anyone could have planted',
    [
      ['our directory in a sticky one', 0o1777, 0, 'allowed'],
      ["another account's in a closed one", 0o755, 1001, 'allowed'],
      ["another account's in a sticky one", 0o1777, 1001, 'ERR_UNSAFE_ANCESTOR'],
    ],
    (mode, uid, expected) => {
      dir('d', mode)
      const path = `${link('l', dir('d/sub', 0o755, uid))}/new`
      expect(verdict(() => check.refusePlanted(ask(path)))).toBe(expected)
    },
  )

  test('a path that passes is given back without its links', () => {
    const target = file('f')
    const traced = check.refusePlanted(ask(link('l', target)))
    expect(traced).toMatchObject({ real: target, stat: { ino: fs.statSync(target).ino } })
  })

  describe('on the way to an entry', () => {
    table(
      'a link is followed only if its maker gains nothing',
      [
        ["root's", 0, 1002, 'allowed'],
        ["the caller's", 1000, 1002, 'allowed'],
        ["another account's, to its own", 1001, 1001, 'allowed'],
        ["another account's, to ours", 1001, 1000, 'ERR_SYMLINK'],
        ["another account's, to nothing", 1001, undefined, 'ERR_SYMLINK'],
      ],
      (maker, uid, expected) => {
        if (uid !== undefined) dir('d', 0o755, uid)
        const path = link('l', 'd', maker)
        for (const each of [path, `${path}/f`, link('ours', 'l')]) {
          expect(verdict(() => placeOf(ask(each, { caller: 1000 })))).toBe(expected)
        }
      },
    )

    table(
      'a path leads where the kernel would take it',
      [
        ['a relative link', () => 'a/b', 'a/b'],
        ['an absolute link', () => at('a/b'), 'a/b'],
        ['dots and doubled slashes', () => './a//b/./', 'a/b'],
        ['the parent of a link', () => 'down/..', 'a'],
        ['the parent of the root', () => `/../..${at('a')}`, 'a'],
      ],
      (text, real) => {
        link('down', dir('a/b'))
        const path = link('l', text())
        expect([trace(path, 0).real, fs.realpathSync.native(path)]).toEqual([at(real), at(real)])
      },
    )

    test('the steps hold every link, and end at the first entry that is missing', () => {
      dir('d')
      const { real, stat, steps } = trace(`${link('l', 'd')}/a/b`, 0)
      expect([real, stat]).toEqual([at('d/a/b'), undefined])
      expect(steps.slice(-4).map(({ path }) => path)).toEqual([at(), at('l'), at('d'), at('d/a')])
    })

    test('40 links in a row are followed, and no more', () => {
      file('0')
      for (let i = 1; i <= 41; i++) link(`${i}`, `${i - 1}`)
      expect([trace(at('40'), 0).real, verdict(() => trace(at('41'), 0))]).toEqual([at('0'), 'ELOOP'])
    })

    table(
      'a path that leads nowhere is refused',
      [
        ['a missing directory', () => at('missing/f'), 'ENOENT'],
        ['a file as the directory', () => `${file('f')}/g`, 'ENOTDIR'],
        ['the parent of a file', () => link('l', `${file('f')}/../f`), 'ENOTDIR'],
        ['a link to a name that is not UTF-8', () => link('l', Buffer.of(0xff)), 'ERR_INVALID_PATH'],
      ],
      (make, expected) => expect(verdict(() => placeOf(ask(make())))).toBe(expected),
    )

    test('a link is the last component only on request, and the place then says so', () => {
      const path = link('l', file('f'))
      expect(verdict(() => placeOf(ask(path, { followSymlinks: false })))).toBe('ERR_SYMLINK')
      const places = [ask(path), ask(at('f')), ask(at('f'), { linked: true })].map((req) => placeOf(req))
      expect(places.map(({ linked }) => linked)).toEqual([true, false, true])
      expect(places.map(({ real }) => real)).toEqual(Array(3).fill(at('f')))
    })

    table(
      'a link that changes while it is read is not followed',
      [
        ['swapped for another', () => fs.renameSync(link('other', 'f'), at('l'))],
        ['swapped for a file', () => fs.renameSync(file('other'), at('l'))],
        ['removed', () => fs.unlinkSync(at('l'))],
        [
          'swapped out and back',
          () => {
            const { ctimeMs } = fs.lstatSync(at('l'))
            while (fs.lstatSync(at('l')).ctimeMs === ctimeMs) {
              fs.renameSync(at('l'), at('aside'))
              fs.renameSync(at('aside'), at('l'))
            }
          },
        ],
      ],
      (change) => {
        const path = link('l', file('f'))
        const { readlinkSync } = fs
        stub(fs, 'readlinkSync', (...args) => {
          change()
          return readlinkSync(...args)
        })
        expect(verdict(() => trace(path, 0))).toBe('ERR_UNSAFE_ANCESTOR')
      },
    )

    test('a creator is asked for the missing directory, but not for ever', () => {
      const asked = []
      const place = placeOf(ask(link('l', 'a/b/f')), (path, linked) => {
        asked.push([path, linked])
        fs.mkdirSync(path, { recursive: true })
      })
      expect([asked, place.real]).toEqual([[[at('a/b'), true]], at('a/b/f')])
      expect(verdict(() => placeOf(ask(at('never/f')), () => {}))).toBe('ERR_UNSAFE_ANCESTOR')
    })

    table(
      'a directory is held where it could be swapped, or is deep',
      [
        ['below a world-writable one', 0o777, 'd/sub', true, false],
        ['deep and steady', 0o755, 'd/1/2/3/4/5/6', true, true],
        ['deep, below a world-writable one', 0o777, 'd/1/2/3/4/5/6', true, false],
      ],
      (mode, name, held, steady) => {
        dir('d', mode)
        const place = resolve(ask(`${dir(name)}/f`), 'change')
        expect([place.real, place.dir.isHeld, place.dir.way.steady]).toEqual([at(name, 'f'), held, steady])
        place[Symbol.dispose]()
        expect(place.dir.isHeld).toBe(false)
      },
    )

    test('a directory that is swapped before it is held is judged anew', () => {
      dir('d', 0o777)
      const req = ask(`${dir('d/sub')}/f`)
      const { openSync } = fs
      stub(fs, 'openSync', (...args) => {
        if (fs.lstatSync(at('d/sub')).isDirectory()) {
          fs.rmdirSync(at('d/sub'))
          link('d/sub', dir('victim'), 1001)
        }
        return openSync(...args)
      })
      expect(verdict(() => placeOf(req, 'change'))).toBe('ERR_SYMLINK')
    })

    test('a short path that only root can change needs no descriptor', () => {
      const { isHeld, way } = placeOf(ask('/etc/passwd')).dir
      expect([isHeld, way.steady]).toEqual([false, true])
    })

    test('a deep path has its links judged too', () => {
      dir('d/1/2/3/4/5/6')
      expect(placeOf(ask(`${link('ours', 'd')}/1/2/3/4/5/6/f`)).real).toBe(at('d/1/2/3/4/5/6/f'))
      expect(verdict(() => placeOf(ask(`${link('theirs', 'd', 1001)}/1/2/3/4/5/6/f`)))).toBe('ERR_SYMLINK')
    })

    table(
      'a refusal leaves no descriptor open',
      [
        ['a link', () => link('d/sub/l', 'f'), 'ERR_SYMLINK'],
        ['a name that is too long', () => at('d/sub', 'x'.repeat(300)), 'ENAMETOOLONG'],
      ],
      (make, expected) => {
        dir('d', 0o777)
        dir('d/sub')
        const req = ask(make(), { followSymlinks: false })
        const opened = vi.spyOn(fs, 'openSync')
        onTestFinished(() => opened.mockRestore())
        expect(verdict(() => resolve(req, 'read'))).toBe(expected)
        expect(opened.mock.results.map(({ value }) => verdict(() => fs.fstatSync(value)))).toEqual(['EBADF'])
      },
    )

    table(
      'where nothing can be held, no change goes through a path that anyone could redirect',
      [
        ['a change', 0o777, 'change', {}, 'ERR_UNSAFE_ANCESTOR'],
        ['a read', 0o777, 'read', {}, 'allowed'],
        ['a change under a carve-out', 0o777, 'change', { container: true }, 'allowed'],
        ['a change that only a group could redirect', 0o775, 'change', {}, 'allowed'],
      ],
      (mode, intent, options, expected) => {
        withoutPins()
        dir('d', mode)
        expect(verdict(() => placeOf(ask(`${dir('d/1/2/3/4/5/6')}/f`, options), intent))).toBe(expected)
      },
    )

    table(
      'the way into a directory counts the links to it and the entry to come',
      [
        ['a sticky directory', () => dir('d', 0o1777), true],
        ['a world-writable directory', () => dir('d', 0o777), false],
        ['a link in a world-writable directory', () => dir('d', 0o777) && link('d/l', dir('safe')), false],
      ],
      (make, steady) => expect(wayInto(make(), ask(at())).steady).toBe(steady),
    )
  })
})

describe('between accounts', () => {
  const test = needs('root')

  test("a second account can't read what we wrote, even by guessing names under HOME_MODE=0701", async () => {
    await runAs(
      { ...ALICE, umask: 0, env: { ACME_HOME_MODE: '0701' } },
      async ({ pfs, fs }, dir) => {
        const home = await pfs.openHome({ app: 'acme', dir, dirs: ['logs'] })
        await home.writeFile('auth.json', 'token')
        fs.closeSync(home.openFileSync('logs/app.log', 'a'))
        fs.writeFileSync(home.path('bare'), 'leak')
      },
      `${dir('alice', 0o755, 1000)}/home`,
    )
    const paths = ['', 'logs', 'auth.json', 'logs/app.log', 'bare'].map((name) => at('alice/home', name))
    expect(await readableBy(BOB, ...paths)).toEqual([at('alice/home/bare')])
  })

  test('ERR_FOREIGN_OWNER, for root too', async () => {
    const path = file('f', 0o666, BOB)
    const theirs = dir('d', 0o777, 1001)
    const before = listing(at())
    for (const call of [
      () => pfs.openPrivateFile(path, 'w'),
      () => pfs.writePrivateFile(path, 'x', { policy: pfs.resolvePolicy({ skipChmod: true }) }),
      () => pfs.readPrivateFile(path),
      () => pfs.reconcileFile(path),
      () => pfs.createPrivateDir(theirs),
    ]) {
      expect(await failure(call)).toMatchObject({
        code: 'ERR_FOREIGN_OWNER',
        message: expect.stringMatching('uid 1001.*chown 0'),
      })
    }
    const asAlice = await tryAs(
      ALICE,
      ({ pfs }, path) => pfs.readPrivateFile(path, { policy: pfs.resolvePolicy({ app: 'acme' }) }),
      path,
    )
    expect(asAlice.message).toMatch('ACME_MANAGED=1')
    expect([listing(at()), textOf(path)]).toEqual([before, 'old'])
  })

  test('a file that is swapped after the first look is judged on its descriptor', async () => {
    const swaps = [
      ['w', 'ERR_FOREIGN_OWNER', () => file('other', 0o600, BOB)],
      ['r', 'ERR_FOREIGN_OWNER', () => file('other', 0o600, BOB)],
      ['w', 'ERR_SYMLINK', () => link('other', file('victim'))],
    ]
    for (const [flags, expected, make] of swaps) {
      const path = file(`f${flags}${expected}`, 0o600)
      const { open } = fs.promises
      fs.promises.open = (...args) => {
        fs.promises.open = open
        fs.renameSync(make(), path)
        return open(...args)
      }
      expect(await code(() => pfs.openPrivateFile(path, flags))).toBe(expected)
      expect(textOf(path)).toBe('old')
    }
  })

  test('a share tolerates another owner, but not in a sticky directory, and not for a secret written in place', async () => {
    const path = file('shared/f', 0o660, BOB)
    expect(await pfs.reconcileFile(path, { policy: managed })).toMatchObject({
      action: 'skipped',
      reason: 'foreign-owner',
    })
    expect(await code(() => pfs.openPrivateFile(path, 'a', { policy: managed, secret: true }))).toBe(
      'ERR_FOREIGN_OWNER',
    )
    await pfs.writePrivateFile(path, 'new', { policy: managed, secret: true })
    expect(path).toHaveMode(0o660)
    dir('shared', 0o1777)
    expect(await code(() => pfs.writePrivateFile(path, 'x', { policy: managed }))).toBe('ERR_FOREIGN_OWNER')
  })

  test("root's entries are trusted: readable as they are, and an error if they are open and can't be narrowed", async () => {
    const results = await runAs(
      ALICE,
      async ({ pfs, attempt }, mount, open) => [
        await pfs.readPrivateFile(mount, { encoding: 'utf8', secret: true }),
        (await attempt(() => pfs.openPrivateFile(open, 'w'))).code,
        (await pfs.reconcileFile(open, { policy: pfs.resolvePolicy({ container: true }) })).action,
        (await pfs.createPrivateDir(`${open}.d`, { policy: pfs.resolvePolicy({ container: true }) })).reason,
      ],
      file('mount', 0o444),
      file('open', 0o666),
      dir('open.d', 0o777),
    )
    expect([...results, textOf(at('open'))]).toEqual(['old', 'ERR_CANNOT_PROTECT', 'skipped', 'chmod-failed', 'old'])
  })

  test('a file with no permissions at all is reconciled by its owner', async () => {
    await runAs(ALICE, ({ pfs }, path) => pfs.reconcileFile(path), file('f', 0o044, ALICE))
    expect(at('f')).toHaveMode(0)
  })

  test("another account's link is followed only to what that account owns, wherever it stands", async () => {
    file('victim/f')
    const before = listing(at('victim'))
    link('toDir', at('victim'), 1001)
    const follow = { followSymlinks: true }
    for (const call of [
      () => pfs.writePrivateFile(at('toDir/f'), 'x'),
      () => pfs.createPrivateDir(at('toDir/a/b')),
      () => pfs.readPrivateFile(at('toDir/f')),
      () => pfs.writeSharedFile(at('toDir/f'), 'x'),
      () => pfs.reconcileTree(at('toDir')),
      () => pfs.reconcileFile(link('toFile', at('victim/f'), 1001), follow),
      () => pfs.writePrivateFile(link('dangling', at('victim/new'), 1001), 'x', follow),
      () => pfs.reconcileDir(link('ours', 'toDir'), follow),
    ]) {
      expect(await failure(call)).toMatchObject({ code: 'ERR_SYMLINK', message: expect.stringMatching('uid 1001') })
    }
    expect([listing(at('victim')), textOf(at('victim/f'))]).toEqual([before, 'old'])
    await pfs.writePrivateFile(`${link('own', dir('bobs', 0o755, 1001), 1001)}/f`, 'x')
    expect(await readableBy(BOB, at('bobs/f'))).toEqual([])
  })

  test('owner gets what is created and what root left behind', async () => {
    await pfs.writePrivateFile(at('a/b/f'), 'x', forAlice)
    await finishFile(await pfs.openPrivateFile(at('a/log'), 'a', forAlice))
    expect(await pfs.reconcileFile(file('left', 0o600), forAlice)).toMatchObject({ action: 'changed' })
    expect(['a', 'a/b', 'a/b/f', 'a/log', 'left'].map((name) => ownerOf(at(name)))).toEqual(Array(5).fill('1000:1000'))
    await pfs.reconcileFile(file('managed'), { policy: pfs.resolvePolicy({ managed: true, owner: ALICE }) })
    fs.linkSync(file('roots', 0o600), at('alias'))
    expect(await code(() => pfs.reconcileFile(at('alias'), forAlice))).toBe('ERR_HARD_LINK')
    expect([at('managed'), at('roots'), at()].map(ownerOf)).toEqual(Array(3).fill('0:0'))
  })

  test('an owner that the process may not give is no error', async () => {
    const write = ({ pfs }, path) =>
      pfs.writePrivateFile(path, 'x', { policy: pfs.resolvePolicy({ owner: { uid: 5, gid: 5 } }) })
    await runAs(ALICE, write, `${dir('d', 0o700, 1000)}/f`)
    await runAs({ prefix: ['unshare', '--map-root-user'] }, write, at('unmapped'))
    expect([at('d/f'), at('unmapped')].map(ownerOf)).toEqual(['1000:1000', '0:0'])
  })

  test('behind a link, root acting for an account does only what that account could', async () => {
    const toRoots = link('toRoots', file('system/key', 0o600))
    const toOwn = link('toOwn', file('system/own', 0o644, ALICE), 1000)
    file('system/closed/own', 0o600, ALICE)
    dir('system/closed', 0o700)
    file('system/sticky/roots', 0o600)
    dir('system/sticky', 0o1777)
    const before = listing(at('system'))
    for (const call of [
      () => pfs.readPrivateFile(toRoots, forAlice),
      () => pfs.reconcileFile(toRoots, forAlice),
      () => pfs.openPrivateFile(toRoots, 'w', forAlice),
      () => pfs.writePrivateFile(toOwn, 'x', forAlice),
      () => pfs.writePrivateFile(link('toNew', 'system/new'), 'x', forAlice),
      () => pfs.createPrivateDir(link('toDeep', 'system/a/b'), forAlice),
      () => pfs.readPrivateFile(link('toClosed', 'system/closed/own'), forAlice),
      () => pfs.writePrivateFile(link('toSticky', 'system/sticky/roots'), 'x', forAlice),
    ]) {
      expect(await code(call)).toBe('ERR_SYMLINK')
    }
    expect(listing(at('system'))).toEqual(before)
    expect(await pfs.reconcileFile(toOwn, forAlice)).toMatchObject({ mode: 0o600 })
    expect(await pfs.readPrivateFile(link('toPublic', file('system/public')), forAlice)).toHaveLength(3)
  })
})

// These calls would wreck a machine if the guard failed, so they run only in a throwaway root.
describe('the refuse-root guard', () => {
  const test = needs('mounts')

  test('no call changes the mode or owner of a system path, under any policy', async () => {
    const { before, after, codes } = await inThrowawayRoot(async ({ pfs, fs, attempt }) => {
      fs.symlinkSync('/', '/tmp/to-root')
      const dirs = [
        '/',
        '/etc',
        '/etc/',
        '/tmp/to-root',
        '/bin',
        '/usr',
        '/usr/local/bin',
        '/var/lib',
        '/tmp',
        '/home',
        '/var/lib/../..',
      ]
      const watched = [...dirs, '/etc/passwd', '/root', '/data', '/home/alice']
      const modes = () => watched.map((path) => `${path} ${fs.statSync(path).mode} ${fs.statSync(path).uid}`)
      const before = modes()
      const codes = { homes: [], strict: [] }
      for (const options of [
        {},
        { homeMode: '0701' },
        { owner: { uid: 1000 } },
        { container: true },
        { managed: true },
        { skipChmod: true },
      ]) {
        const policy = pfs.resolvePolicy(options)
        const secret = { policy, secret: true, followSymlinks: true }
        for (const dir of dirs) {
          codes.homes.push(
            (await attempt(() => pfs.openHome({ app: 'acme', env: { ACME_HOME: dir }, ...options }))).code,
          )
          codes.homes.push((await attempt(() => pfs.reconcileTree(dir, { policy }))).code)
          const { code } = await attempt(() => pfs.createPrivateDir(dir, secret))
          // Behind a link, root acting for an account is stopped by the link rule first.
          if (!policy.skipChmod && !(policy.owner && fs.lstatSync(dir).isSymbolicLink())) codes.strict.push(code)
        }
        codes.strict.push((await attempt(() => pfs.writePrivateFile('/etc/passwd', 'x', secret))).code)
        codes.strict.push((await attempt(() => pfs.createPrivateDir('/media/acme', secret))).code)
        if (!policy.skipChmod)
          codes.strict.push((await attempt(() => pfs.openPrivateFile('/etc/passwd', 'w', secret))).code)
      }
      await pfs.writePrivateFile('/auth.json', 'one', { secret: true })
      await pfs.writePrivateFile('/auth.json', 'two', { secret: true })
      const kept = [
        fs.readFileSync('/etc/passwd', 'utf8').slice(0, 5),
        fs.readFileSync('/auth.json', 'utf8'),
        fs.statSync('/auth.json').mode,
      ]
      return { before: [...before, 'alice', 'two', 0o100600], after: [...modes(), ...kept], codes }
    })
    expect(after).toEqual(before)
    expect([...new Set([...codes.homes, ...codes.strict])]).toEqual(['ERR_PROTECTED_PATH'])
  })

  test('a shared directory is used as a home as it is, and a container may narrow its volume', async () => {
    const results = await inThrowawayRoot(async ({ pfs, fs }) => {
      const results = []
      for (const [dir, container] of [
        ['/data', false],
        ['/root', true],
        ['/home/alice', false],
        ['/data', true],
      ]) {
        const home = await pfs.openHome({ app: 'acme', dir, container, onFinding() {} })
        const { mode } = await home.writeFile('token', 'x')
        results.push([
          fs.statSync(dir).mode & 0o777,
          mode,
          home.findings.map(({ code, remedy }) => [code, remedy ?? 'no remedy']),
        ])
      }
      return results
    })
    const left = [0o755, 0o600, [['open-mode', 'no remedy']]]
    expect(results).toEqual([left, left, left, [0o700, 0o600, []]])
  })
})
