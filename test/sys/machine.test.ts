import { expect, test } from 'vitest'
import { readSystemFile } from '../../src/sys/machine.ts'

test('a system file is text, and a missing one is empty', () => {
  expect(readSystemFile('package.json')).toMatch('private-fs')
  expect(readSystemFile('no-such-file')).toBe('')
})
