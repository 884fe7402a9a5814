import { expect, test } from 'vitest'
import { isNoFileOnWindows } from '../../src/sys/platform.ts'

test("devices, streams and names that Windows would shorten are no files' names there", () => {
  const refused = [
    'CON',
    'nul.tar.gz',
    'a/Aux/b',
    'com1',
    'LPT²',
    'prn .txt',
    'CONIN$',
    'a:b',
    'a?b',
    'a.',
    'a ',
    'a./b',
    'a /b',
  ]
  const allowed = ['', 'console', 'com10', 'null.txt', 'a.con', '.env', ' a', 'a b/c.d', 'falcon']
  expect(refused.filter((name) => !isNoFileOnWindows(name))).toEqual([])
  expect(allowed.filter(isNoFileOnWindows)).toEqual([])
})
