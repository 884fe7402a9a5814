import fs from 'node:fs'
import { expect } from 'vitest'
import { createPrivateTempDir } from '../../src/index.ts'
import { ALICE, runAs, tryAs } from '../rigs/child.ts'
import { at, dir, file, namesIn } from '../rigs/files.ts'
import { mounts, withoutProc } from '../rigs/mounts.ts'
import { needs } from '../rigs/needs.ts'

/** Has a shell fill a temp directory, and then removes it. */
async function fill({ pfs, require }, dir, script, outside) {
  const temp = await pfs.createPrivateTempDir({ dir })
  require('node:child_process').execFileSync('bash', ['-ec', script, 'bash', outside], { cwd: temp.path })
  await temp.remove()
}

needs('root')(
  'read-only directories, odd names and paths past PATH_MAX go too, and what a link leads to stays',
  async () => {
    file('outside/kept', 0o644, ALICE)
    const script = String.raw`ln -s "$1" link; mkfifo fifo; mkdir -p $'\xff/b' closed/in; touch $'\xff/b/\xe9'; chmod 555 $'\xff/b'; chmod 0 closed
    for i in {1..30}; do mkdir ${'d'.repeat(200)}; cd d*; done; touch deep`
    await runAs(ALICE, fill, dir('tmp', 0o700, 1000), script, dir('outside', 0o755, 1000))
    expect({ tmp: namesIn(at('tmp')), outside: namesIn(at('outside')) }).toEqual({ tmp: [], outside: ['kept'] })
  },
)

needs('mounts')('a mount in it is not entered, and the removal says so', async () => {
  file('project/kept')
  const result = await tryAs(await mounts(':'), fill, dir('tmp'), 'mkdir work; mount --bind "$1" work', at('project'))
  expect({ code: result.code, project: namesIn(at('project')) }).toEqual({ code: 'EBUSY', project: ['kept'] })
})

needs()('a link that has taken its place is not followed', async () => {
  file('outside/kept')
  const temp = await createPrivateTempDir()
  fs.rmdirSync(temp.path)
  fs.symlinkSync(at('outside'), temp.path)
  await temp.remove()
  expect(namesIn(at('outside'))).toEqual(['kept'])
})

needs('mounts')(
  'without /proc an account removes its own, but root empties nothing that an account could swap',
  async () => {
    const space = await withoutProc()
    await runAs({ ...ALICE, ...space }, fill, dir('h', 0o700, 1000), 'mkdir a; touch a/f', '')
    expect(namesIn(at('h'))).toEqual([])
    expect(await tryAs(space, fill, at('h'), 'touch f', '')).toMatchObject({ code: 'ERR_UNSAFE_ANCESTOR' })
  },
)
