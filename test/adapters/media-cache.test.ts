import { execFile } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import path from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished } from 'vitest'
import { openMediaCache, resolvePolicy } from '../../src/index.ts'
import { withUmask } from '../../src/testing/index.ts'
import { BOB, ROOT, readableBy, runAs } from '../rigs/child.ts'
import { at, dir, failure, file, namesIn, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()
const run = promisify(execFile)
const convert = (output) => run('sh', ['-c', 'umask 0; echo converted > "$1"', 'sh', output])

async function serve() {
  const server = http.createServer(({ url }, response) => {
    if (url === '/whole') return response.end('body')
    response
      .writeHead(200, { 'content-length': 100 })
      .write('part', () => url === '/broken' && setTimeout(() => response.destroy(), 30))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return async (name) => (await fetch(`http://127.0.0.1:${server.address().port}/${name}`)).body
}

test('bytes, a download, a reservation and a conversion all end up private', async () => {
  const download = await serve()
  const entries = await withUmask(0, async () => {
    const cache = await openMediaCache(at('cache'))
    const reserved = await cache.reserve({ ext: 'tar.gz' })
    await convert(reserved.path)
    return [
      await cache.write(Buffer.from('bytes')),
      await cache.write(await download('whole'), { ext: ' .PNG' }),
      reserved,
      await cache.produce(convert, { ext: 'ogg' }),
    ]
  })
  expect(entries.map((entry) => [path.extname(entry.path), textOf(entry.path)])).toEqual([
    ['', 'bytes'],
    ['.png', 'body'],
    ['.gz', 'converted\n'],
    ['.ogg', 'converted\n'],
  ])
  expect(at('cache')).toBePrivateTree()
  for (const entry of entries) await entry[Symbol.asyncDispose]()
  await entries[0].remove()
  expect(namesIn(at('cache'))).toEqual([])
})

needs('root')("no other account can read a converter's output, even in a directory that it can enter", async () => {
  const cache = await openMediaCache(at('cache'), { policy: resolvePolicy({ homeMode: '0755' }) })
  const entry = await cache.produce(async (output) => {
    await convert(output)
    expect(output).toHaveMode(0o666)
    expect(await readableBy(BOB, output)).toEqual([])
  })
  expect(await readableBy(BOB, cache.dir, entry.path)).toEqual([cache.dir])
})

test('a failure leaves nothing', async () => {
  const download = await serve()
  const cache = await openMediaCache(at('cache'))
  for (const [call, error] of [
    [async () => cache.write(await download('stalled'), { signal: AbortSignal.timeout(30) }), { name: 'TimeoutError' }],
    [async () => cache.write(await download('broken')), { message: 'terminated' }],
    [async () => cache.write(await download('stalled'), { maxBytes: 3 }), { code: 'ERR_TOO_LARGE' }],
    [() => cache.write('éé', { maxBytes: 3 }), { code: 'ERR_TOO_LARGE' }],
    [() => cache.write(null), { code: 'ERR_INVALID_ARGUMENT' }],
    [
      () => cache.produce((output) => run(at('no-such-converter'), [output])),
      { code: 'ENOENT', path: at('no-such-converter') },
    ],
    [() => cache.produce(() => {}), { code: 'ERR_NO_OUTPUT', message: expect.stringMatching('await') }],
    [() => cache.produce((output) => fs.writeFileSync(output, '')), { code: 'ERR_NO_OUTPUT' }],
    [() => cache.produce((output) => fs.symlinkSync(file('elsewhere'), output)), { code: 'ERR_SYMLINK' }],
    ...['../x', '/x', 'a/b', 'a\\b', '..', '.', 'a\0', 'a\nb', 'x'.repeat(99)].map((ext) => [
      () => cache.write('x', { ext }),
      { code: 'ERR_INVALID_PATH' },
    ]),
  ]) {
    expect(await failure(call)).toMatchObject(error)
    expect(namesIn(cache.dir)).toEqual([])
  }
})

test('a 1 GiB stream takes flat memory', async () => {
  const { size, grown } = await runAs(
    ROOT,
    async ({ pfs, fs }, dir) => {
      const before = process.resourceUsage().maxRSS
      async function* source() {
        for (let i = 0; i < 4096; i++) yield Buffer.alloc(256 * 1024, i)
      }
      const entry = await (await pfs.openMediaCache(dir)).write(source())
      return { size: fs.statSync(entry.path).size, grown: (process.resourceUsage().maxRSS - before) / 1024 }
    },
    at('cache'),
  )
  expect(size).toBe(2 ** 30)
  expect(grown).toBeLessThan(200)
})

test("a download is as old as its reservation, though the downloader gives it the server's older time", async () => {
  const cache = await openMediaCache(at('cache'))
  const { path } = await cache.reserve({ ext: 'png' })
  fs.writeFileSync(path, 'fresh')
  fs.utimesSync(path, 0, 0)
  expect(await cache.prune({ olderThanMs: 86_400_000 })).toEqual({ removed: 0, bytes: 0 })
  expect(await cache.prune({ olderThanMs: 0 })).toEqual({ removed: 1, bytes: 5 })
})

test("prune goes by age, then by size, and spares what isn't its own", async () => {
  const cache = await openMediaCache(at('cache'))
  const age = (target, hours) => fs.utimesSync(target, new Date(), new Date(Date.now() - hours * 3_600_000))
  const entries = []
  for (const hours of [30, 3, 2, 1]) {
    entries.push(await cache.write('0123456789', { ext: 'png' }))
    age(entries.at(-1).path, hours)
  }
  const others = [file('cache/notes.png'), file(`cache/${'a'.repeat(32)}.png`), dir(`cache/media-${'a'.repeat(32)}`)]
  for (const each of [...others, file('cache/.private-fs-dead.tmp')]) age(each, 99)
  others.push(file('cache/.private-fs-live.tmp'))

  expect(await cache.prune({ olderThanMs: 86_400_000 })).toEqual({ removed: 1, bytes: 10 })
  expect(await cache.prune({ maxBytes: 19 })).toEqual({ removed: 2, bytes: 20 })
  expect(fs.existsSync(entries[3].path)).toBe(true)
  await cache.write('new')
  expect(await cache.prune({ olderThanMs: 0 })).toEqual({ removed: 2, bytes: 13 })
  expect(namesIn(cache.dir)).toEqual(others.map((each) => path.basename(each)).sort())
})
