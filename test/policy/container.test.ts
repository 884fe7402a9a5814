import fs from 'node:fs'
import { afterEach, expect, test, vi } from 'vitest'
import { isContainer, looksLikeContainer } from '../../src/policy/container.ts'

const HOST_ROOT = '25 1 8:1 / / rw - ext4 /dev/sda1 rw'
const OVERLAY = 'rw - overlay overlay rw,upperdir=/var/lib/docker/overlay2/1/diff'
const host = { markerFile: false, kubernetes: false, cgroup: '0::/init.scope\n', mountinfo: `${HOST_ROOT}\n` }

afterEach(() => {
  vi.restoreAllMocks()
  vi.unstubAllEnvs()
})

test.each([
  ['a plain host', {}, false],
  ['a machine without /proc', { cgroup: '', mountinfo: '' }, false],
  [
    "a Docker host that lists its containers' mounts",
    { mountinfo: `${HOST_ROOT}\n90 25 0:50 / /var/lib/docker/overlay2/1/merged ${OVERLAY}\n` },
    false,
  ],
  ['a live system on an overlay', { mountinfo: '25 1 0:9 / / rw - overlay overlay rw,upperdir=/cow/upper' }, false],
  ['a host whose disk is named docker', { mountinfo: '25 1 8:1 / / rw - ext4 /dev/mapper/docker--vg-root rw' }, false],
  ['a root that is a subvolume', { mountinfo: '25 1 8:1 /lxd/web/rootfs / rw - btrfs /dev/sda1 rw' }, true],
  [
    "a runtime's root under other mounts",
    { mountinfo: `90 25 0:50 / / ${OVERLAY}\n91 90 0:5 / /proc rw - proc proc rw\n` },
    true,
  ],
  ['a marker file', { markerFile: true }, true],
  ['Kubernetes', { kubernetes: true }, true],
  ...['docker/ab', 'kubepods.slice/x', 'libpod-ab.scope', 'lxc/web', 'crio-ab'].map((name) => [
    name,
    { cgroup: `1:cpu:/${name}` },
    true,
  ]),
  ["a runtime's root mount", { mountinfo: `${HOST_ROOT}\n90 25 0:50 / / ${OVERLAY}` }, true],
])('%s', (_, signs, expected) => expect(looksLikeContainer({ ...host, ...signs })).toBe(expected))

test.each([
  [{}, '', false],
  [{}, '10.0.0.1', true],
  [{ '/.dockerenv': '' }, '', true],
  [{ '/run/.containerenv': '' }, '', true],
  [{ '/proc/1/cgroup': '1:cpu:/docker/ab' }, '', true],
  [{ '/proc/self/mountinfo': `90 25 0:50 / / ${OVERLAY}` }, '', true],
])('isContainer looks at %o and the Kubernetes variable %j', (files, variable, expected) => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', variable)
  vi.spyOn(fs, 'existsSync').mockImplementation((path) => path in files)
  vi.spyOn(fs, 'readFileSync').mockImplementation((path) => files[path] ?? '')
  expect(isContainer()).toBe(expected)
})
