import { expect, test } from 'vitest'
import { declare, declareOwner, describePolicy, whyLeft } from '../../src/policy/describe.ts'
import { resolvePolicy } from '../../src/policy/policy.ts'
import { entry, rule } from './rules.ts'

const policy = (options) => resolvePolicy({ env: {}, ...options })

test.each([
  [{ app: 'my-app' }, 'set MY_APP_MANAGED=1', 'set MY_APP_UID=5'],
  [{}, 'pass managed: true to resolvePolicy', 'pass owner: { uid: 5 } to resolvePolicy'],
])('advice names a variable only where one is read: %o', (options, carveOut, owner) => {
  expect(declare(policy(options), 'MANAGED=1', 'managed: true')).toBe(carveOut)
  expect(declareOwner(policy(options), 5)).toBe(owner)
})

test.each([
  [{}, 'default'],
  [{ app: 'acme' }, 'default (app acme)'],
  [{ managed: true, homeMode: 0o701 }, 'managed'],
  [{ container: true, skipChmod: true, homeMode: 0o701 }, 'container, skip chmod, home mode 0701'],
  [{ owner: { uid: 0, gid: 50 }, app: 'acme' }, 'default, for 0:50 (app acme)'],
  [{ owner: { uid: 5 } }, 'default, for 5:'],
  [{ owner: { gid: 0 } }, 'default, for :0'],
])('a description lists what is in force: %o', (options, words) => {
  expect(describePolicy(policy(options))).toBe(words)
})

test.each([
  [{}, entry(0o644), undefined],
  [{ managed: true }, entry(0o660), undefined],
  [{ managed: true }, entry(0o664), 'left because the policy is managed'],
  [{ container: true }, entry(0o644), 'left because the policy is container'],
  [{ skipChmod: true }, entry(0o644), 'left because the policy is skip chmod'],
  [{}, entry(0o644, 1001), 'left because it belongs to uid 1001'],
])('a report says why a repair leaves an entry open: %o %o', (options, stat, reason) => {
  expect(whyLeft(rule('file', options), stat)).toBe(reason)
})
