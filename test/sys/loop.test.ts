import { expect, onTestFinished, vi } from 'vitest'
import * as pfs from '../../src/index.ts'
import { at, dir, file, namesIn } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('a loop of awaited calls lets a timer fire, whether they succeed or fail', async () => {
  const home = await pfs.openHome({ app: 'acme', dir: at('h') })
  const cache = await home.mediaCache('c')
  file('h/f', 0o600)
  const calls = {
    read: () => pfs.readPrivateFile(at('h/f')),
    missing: () => home.readFile('none').catch(() => {}),
    write: () => home.writeFile('f', 'x', { fsync: false }),
    directory: () => pfs.createPrivateDir(at('h')),
    reconcile: () => pfs.reconcileFile(at('h/f')),
    audit: () => pfs.auditTree(dir('empty')),
    database: () => home.sqlite('chat.db'),
    startup: () => pfs.openHome({ app: 'acme', dir: at('h') }),
    profile: () => home.browserProfile(),
    reserve: () => cache.reserve(),
  }
  const starved = []
  for (const [name, call] of Object.entries(calls)) {
    let fired = false
    setTimeout(() => (fired = true))
    for (let i = 0; !fired && i < 5000; i++) await call()
    if (!fired) starved.push(name)
  }
  expect(starved).toEqual([])
})

test('a burst of calls, a walk and an export all finish under fake timers', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  await Promise.all(Array.from({ length: 2000 }, (_, i) => pfs.writePrivateFile(at(`d/${i}`), 'x', { fsync: i < 64 })))
  await pfs.writeSharedFile(at('shared'), 'x')
  const { scanned } = await pfs.auditTree(at('d'))
  const { entries } = await pfs.exportArchive(at('d'), { output: at('a.tgz') })
  expect({ files: namesIn(at('d')).length, scanned, entries }).toEqual({ files: 2000, scanned: 2001, entries: 2001 })
})

test('many waiting calls can share a signal without a warning', async () => {
  const warn = vi.spyOn(process, 'emitWarning')
  onTestFinished(() => warn.mockRestore())
  const { signal } = new AbortController()
  await Promise.all(Array.from({ length: 50 }, () => pfs.writePrivateFile(at('f'), 'x', { signal })))
  expect(warn).not.toHaveBeenCalled()
})
