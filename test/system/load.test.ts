import { expect } from 'vitest'
import { ROOT, runAs } from '../rigs/child.ts'
import { at, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

needs('linux')('thousands of callers at once get by on 128 descriptors', async () => {
  const results = await runAs(
    { prefix: ['prlimit', '--nofile=128:128'] },
    async ({ pfs, fs }, dir) => {
      const home = await pfs.openHome({ app: 'acme', dir })
      const cache = await home.mediaCache('images')
      const each = (fn) => Promise.all(Array.from({ length: 2000 }, (_, i) => fn(i)))
      await each((i) =>
        Promise.all([
          home.writeFile(`d${i % 7}/${i}`, `${i}`),
          home.writeFile('one', `${i}`, { fsync: false }),
          cache.write('x'),
        ]),
      )
      await home.writeFile('big', Buffer.alloc(100_000))
      await each((i) =>
        Promise.all([
          home.readFile('big').then(() => {}),
          pfs.writeSharedFile(home.path(`s${i % 500}`), 'x', { fsync: false }),
        ]),
      )
      await each(async (i) => (await home.openFile(`d${i % 7}/${i}`, 'a')).close())
      const texts = await each((i) => home.readFile(`d${i % 7}/${i}`, { encoding: 'utf8' }))
      return [
        texts.every((text, i) => text === `${i}`),
        fs.readFileSync(home.path('one'), 'utf8'),
        (await cache.prune({ maxBytes: 0 })).removed,
      ]
    },
    at('h'),
  )
  expect(results).toEqual([true, '1999', 2000])
})

needs()('many processes start on one new home at once', async () => {
  const when = Date.now() + 1000
  const work = async ({ pfs }, dir, id, when) => {
    await new Promise((resolve) => setTimeout(resolve, when - Date.now()))
    const home = await pfs.openHome({ app: 'acme', dir, dirs: ['a/b/c'], secrets: ['auth.json'] })
    await home.sqlite('cache/chat.db')
    const lengths = new Set()
    for (let i = 0; i < 50; i++) {
      await home.writeFile('auth.json', `${id}`.repeat(100_000), { fsync: false })
      lengths.add((await home.readFile('auth.json')).length)
      await home.exportArchive()
    }
    return [...lengths, ...home.findings]
  }
  const results = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map((id) => runAs(ROOT, work, at('x/y/h'), id, when)))
  expect(results).toEqual(Array(8).fill([100_000]))
  expect([new Set(textOf(at('x/y/h/auth.json'))).size, namesIn(at('x/y/h/profile-exports')).length]).toEqual([1, 400])
  expect(at('x')).toBePrivateTree()
})
