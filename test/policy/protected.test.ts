// Pure: nothing here touches the paths that it names.

import { expect, test } from 'vitest'
import { resolvePolicy } from '../../src/policy/policy.ts'
import { comparable, isProtectedPath, tierOf } from '../../src/policy/protected.ts'

const DIRECTORY = { mode: 0o40755, uid: 0, gid: 0 }
const FILE = { mode: 0o100644, uid: 0, gid: 0 }
const host = (platform) => ({ platform, homes: new Set(['/srv/people/kim']), temps: new Set(['/scratch/t']) })
const words = (text) =>
  text
    .trim()
    .split(/\s+/)
    .map((word) => word.replaceAll('␣', ' '))

const CASES = {
  linux: {
    system: `/ /etc /etc/ /usr /usr/local /usr/local/bin /usr/local/lib64 /usr/src /var /var/lib /var/log /var/tmp /var/lib/private /home
      /opt /tmp /dev/shm /run /run/user /var/run/secrets /bin /bin/sh /lib64/x /usr/bin/env /usr/lib/x/y /usr/libexec/x /usr/share/doc
      /usr/include/a.h /boot/vmlinuz /proc/1 /sys/fs /nix/store/x /nix/var /etc/ssh /etc/ssl/certs /lost+found`,
    common: `/data /etc/acme /root /home/kim /var/home/kim /Users/kim /run/user/1000 /srv/people/kim /scratch/t /home/kim/.config
      /root/.local /root/.local/share /srv/people/kim/.cache /home/kim/Documents /home/kim/public_html`,
    none: `/var/lib/acme /var/log/acme /opt/acme /tmp/acme /data/acme /etc/acme/keys /home/kim/.acme /home/kim/.config/acme /usr/local/acme
      /srv/x/.config /srv/x/etc /srv/x/etc/y /home/kim/.config/acme/.cache /home/kim/.configs /srv/x/root /srv/home/kim /rootfs/x /libraries/x /ETC/x /usr/binary /scratch/t/x /run/user/1000/acme /private/etc`,
  },
  darwin: {
    system:
      '/ /private /private/etc /private/var/log /private/tmp /ETC /Users /Applications /Library/Caches /System/Library/x /opt/homebrew /System/Volumes/Data/Users /System/Volumes/Data',
    common:
      '/Users/Kim /private/var/root /private/etc/hosts /Users/kim/Library /Users/kim/Library/Application␣Support /System/Volumes/Data/Users/kim',
    none: '/Users/kim/.acme /private/var/folders/x/T/acme /Users/kim/Library/Application␣Support/Acme /private/etcetera/x /x/private/etc /Library/Caches/acme',
  },
  win32: {
    system: String.raw`C:\ d:\ \\?\C:\ \\server\share\ \\?\UNC\server\share C:\Windows C:\WINDOWS\System32\x C:\Users C:\Program␣Files C:\Program␣Files␣(x86) C:\ProgramData`,
    common: String.raw`C:\Users\Kim C:\Users\Kim\AppData C:\Users\Kim\AppData\Roaming D:\data`,
    none: String.raw`C:\Users\Kim\.acme C:\ProgramData\acme C:\Windows\Temp\acme C:\Windows\ServiceProfiles\LocalService\.acme C:\Windows\System32\config\systemprofile\.acme \\server\share\a\b C:\usr\bin\x`,
  },
}

for (const [platform, tiers] of Object.entries(CASES)) {
  test.each(Object.entries(tiers))(`${platform}: %s`, (tier, paths) => {
    expect(words(paths).filter((path) => (tierOf(path, DIRECTORY, false, host(platform)) ?? 'none') !== tier)).toEqual(
      [],
    )
  })
}

test.each([
  ['/auth.json', undefined, false, undefined],
  ['/auth.json', FILE, false, 'common'],
  ['/usr/bin/new', undefined, false, 'system'],
  ['/data', DIRECTORY, true, undefined],
  ['/.dockerenv', FILE, true, 'common'],
  ['/root', DIRECTORY, true, 'common'],
  ['/etc/passwd', FILE, true, 'common'],
  ['/var', DIRECTORY, true, 'system'],
  ['/srv/drop', { ...DIRECTORY, mode: 0o41777 }, true, 'common'],
  ['/srv/f', { ...FILE, mode: 0o101644 }, false, undefined],
])('%s as %o with container %s', (path, entry, container, tier) =>
  expect(tierOf(path, entry, container, host('linux'))).toBe(tier),
)

test.each([
  ['/data', {}, true],
  ['/data', { container: true }, false],
  ['/etc', { container: true }, true],
  ['/var/lib/acme', {}, false],
])('either tier protects, and a container owns its volume: %s under %o', (path, options, expected) => {
  expect(isProtectedPath(path, DIRECTORY, resolvePolicy(options), host('linux'))).toBe(expected)
})

test.each([
  ['linux', '/Srv/App//', '/Srv/App'],
  ['darwin', '/private/var', '/var'],
  ['darwin', '/System/Volumes/Data/private/tmp/X', '/tmp/x'],
  ['darwin', '/private/various', '/private/various'],
  ['win32', String.raw`\\?\C:\Data\App`, '/data/app'],
  ['win32', String.raw`\\.\C:`, '/'],
  ['win32', String.raw`\dir\file:stream`, '/dir/file:stream'],
  ['win32', String.raw`\\server\share\a:b`, '/a:b'],
])('a path has one spelling: on %s, %s is %s', (platform, path, spelled) => {
  expect(comparable(path, platform)).toBe(spelled)
})
