import { expect, test } from 'vitest'
import { PathSet } from '../../src/tree/patterns.ts'

test.each([
  ['*.key', 'a.key .key .a.key', 'a/b.key a.keys', ''],
  ['**/*.key', 'a.key a/.b/c.key', 'a.key/b', 'a a/b'],
  [
    'profiles/*/token.json',
    'profiles/.work/token.json',
    'profiles/token.json profiles/a/b/token.json',
    'profiles profiles/a',
  ],
  ['logs/**', 'logs/a logs/a/b', 'logs other/a', 'logs logs/a'],
  ['a/**/b*c*c', 'a/bcc a/x/y/b-c-c', 'a/bc bcc', 'a a/x'],
  ['[a]?(b)*', '[a]?(b)', 'ab a?(b)', ''],
  ['a/b/c', 'a/b/c', 'a/b a/b/c/d', 'a a/b'],
])('%s', (pattern, matching, others, above) => {
  const set = new PathSet([pattern])
  const words = (text) => text.split(' ').filter(Boolean)
  expect(words(`${matching} ${others}`).filter((path) => set.has(path))).toEqual(words(matching))
  expect(words(above).filter((path) => set.leadsTo(path))).toEqual(words(above))
  expect(set.leadsTo('elsewhere')).toBe(pattern.startsWith('**'))
})
