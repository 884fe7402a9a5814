import fs from 'node:fs'
import { expect } from 'vitest'
import { ALICE, tryAs } from '../rigs/child.ts'
import { at, dir, file, modeOf, namesIn, textOf } from '../rigs/files.ts'
import { mounts, READ_ONLY } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

const test = needs('mounts')
const write = ({ pfs }, name, path, size) => pfs[name](path, 'n'.repeat(size))
const WRITERS = ['writePrivateFile', 'writePrivateFileSync', 'writeSharedFile']

/** Alice's file on a small disk, mounted on a name in a directory that is root's. */
async function mounted(...more) {
  fs.chmodSync(process.env.TMPDIR, 0o1777)
  const script = 'mount -t tmpfs -o size=64k none "$2"; install -o 1000 -m 600 "$3" "$2/f"; mount --bind "$2/f" "$3"'
  const space = await mounts([...more, script].join(';'), dir('etc'), dir('small'), file('etc/config.json'))
  return { as: { ...ALICE, ...space }, text: () => textOf(space.view(at('small/f'))) }
}

test("a single-file mount is rewritten although its directory can't be written", async () => {
  for (const more of [[], [READ_ONLY]]) {
    const { as, text } = await mounted(...more)
    for (const [i, name] of WRITERS.entries()) {
      expect((await tryAs(as, write, name, at('etc/config.json'), i + 1)).code).toBeUndefined()
      expect({ text: text(), left: namesIn(process.env.TMPDIR) }).toEqual({ text: 'n'.repeat(i + 1), left: [] })
    }
  }
})

test('if that fails half-way, the error names a private copy', async () => {
  const { code, message } = await tryAs((await mounted()).as, write, WRITERS[0], at('etc/config.json'), 100_000)
  const copy = message.split(' ').at(-1)
  expect({ code, size: textOf(copy).length, mode: modeOf(copy) }).toEqual({
    code: 'ENOSPC',
    size: 100_000,
    mode: 0o600,
  })
})

test('a file that is no mount is never rewritten in place, and a read-only mount leaves no copy', async () => {
  const { as } = await mounted()
  const plain = file('etc/plain', 0o600, ALICE)
  expect(await tryAs(as, write, WRITERS[0], plain, 1)).toMatchObject({ code: 'EACCES', path: plain })
  const readOnly = { ...ALICE, ...(await mounts(READ_ONLY, plain)) }
  expect(await tryAs(readOnly, write, WRITERS[0], plain, 1)).toMatchObject({ code: 'EROFS', path: plain })
  expect({ text: textOf(plain), left: namesIn(process.env.TMPDIR) }).toEqual({ text: 'old', left: [] })
})
