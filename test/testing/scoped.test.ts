import fs, { chmodSync } from 'node:fs'
import { chmod } from 'node:fs/promises'
import { promisify } from 'node:util'
import { expect } from 'vitest'
import { withoutChmod, withUmask } from '../../src/testing/index.ts'
import { file } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'

const test = needs()

test('withUmask lasts until its function is over, however that ends', async () => {
  expect(await withUmask(0o077, () => new Promise((resolve) => setTimeout(() => resolve(process.umask()), 5)))).toBe(
    0o077,
  )
  expect(() => withUmask(0, () => JSON.parse(''))).toThrow()
  await expect(withUmask(0, () => Promise.reject(new Error('x')))).rejects.toThrow('x')
  expect(process.umask()).toBe(0o022)
})

test('withoutChmod stops every chmod, and puts each back', async () => {
  const path = file('f')
  const handle = await fs.promises.open(path)
  const chmods = [
    (mode) => chmodSync(path, mode),
    (mode) => chmod(path, mode),
    (mode) => handle.chmod(mode),
    (mode) => fs.fchmodSync(handle.fd, mode),
    (mode) => promisify(fs.chmod)(path, mode),
    (mode) => promisify(fs.fchmod)(handle.fd, mode),
  ]
  for (const [i, call] of chmods.entries()) {
    await withoutChmod(async () => {
      withoutChmod(() => {})
      await call(0)
    })
    expect(path).not.toHaveMode(0)
    await call(0o600 + i)
    expect(path).toHaveMode(0o600 + i)
  }
  await handle.close()
})
