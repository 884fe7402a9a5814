import { spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { chromium } from 'playwright-core'
import { expect, onTestFinished } from 'vitest'
import { auditTree, exportArchive, openBrowserProfile, openHome, reconcileTree } from '../../src/index.ts'
import { CHROMIUM_FLAGS } from '../rigs/browser.ts'
import { at, eventually, file, finishFile, link, textOf } from '../rigs/files.ts'
import { needs } from '../rigs/needs.ts'
import { which } from '../rigs/rigs.ts'

const test = needs('chromium')

function launch(dir, log, ...args) {
  const browser = spawn('chromium', [...CHROMIUM_FLAGS, `--user-data-dir=${dir}`, ...args], {
    stdio: ['ignore', 'ignore', log],
  })
  const exited = once(browser, 'exit')
  onTestFinished(() => exited.then(() => {}, browser.kill()))
  return exited
}

test('Chromium starts on a new profile and writes its state and its log', async () => {
  const profile = await openBrowserProfile(at('profile'))
  const log = await profile.openLog()
  expect(
    await launch(
      profile.dir,
      log.fd,
      '--enable-logging=stderr',
      '--dump-dom',
      'data:text/html,<script>console.log("marker")</script>',
    ),
  ).toEqual([0, null])
  await log.close()
  expect(fs.existsSync(at('profile/Local State'))).toBe(true)
  expect(textOf(at('profile/launch-stderr.log'))).toMatch('marker')
  expect(await auditTree(profile.dir)).toMatchObject({ ok: true })
})

test('playwright-core starts on the profile', async () => {
  const { dir } = await openBrowserProfile(at('profile'))
  const context = await chromium.launchPersistentContext(dir, {
    executablePath: which('chromium'),
    args: CHROMIUM_FLAGS,
  })
  await context.addCookies([{ name: 'session', value: 'x', url: 'http://localhost', expires: 2 ** 32 }])
  await context.close()
  expect(fs.statSync(`${dir}/Default/Cookies`).size).toBeGreaterThan(0)
  expect(dir).toBePrivate()
})

needs('chromium-headless-shell')(
  "no file of the headless shell's profile is exported, though it has no Local State",
  async () => {
    const home = await openHome({ app: 'acme', dir: at('h') })
    const { dir } = await home.browserProfile()
    const context = await chromium.launchPersistentContext(dir, {
      executablePath: which('chromium-headless-shell'),
      args: CHROMIUM_FLAGS,
    })
    await context.addCookies([{ name: 'session', value: 'x', url: 'http://localhost', expires: 2 ** 32 }])
    await context.close()
    const { entries, skipped } = await home.exportArchive({ output: at('out.tgz') })
    expect({ entries, skipped, localState: fs.existsSync(`${dir}/Local State`) }).toEqual({
      entries: 1,
      skipped: [{ path: 'chrome-debug', reason: 'browser-profile' }],
      localState: false,
    })
  },
)

test('an open profile and log are healed, audited and exported around while the browser runs', async () => {
  const log = file('h/profile/launch-stderr.log')
  const fd = fs.openSync(log, 'a')
  launch(at('h/profile'), fd, '--remote-debugging-port=0', '--enable-logging=stderr', 'about:blank')
  fs.closeSync(fd)
  await eventually(() => /ws:\S+\n/.test(textOf(log)))
  fs.chmodSync(at('h/profile'), 0o755)

  await openBrowserProfile(at('h/profile'))
  expect(at('h/profile')).toHaveMode(0o700)
  expect(log).toHaveMode(0o600)
  expect(await reconcileTree(at('h'))).toMatchObject({ ok: true })
  expect(
    (await exportArchive(at('h'), { output: at('out.tgz'), backupSqlite: fs.copyFileSync })).entries,
  ).toBeGreaterThan(0)

  const browser = await chromium.connectOverCDP(/ws:\S+/.exec(textOf(log))[0])
  const page = await browser.contexts()[0].newPage()
  await page.evaluate(() => console.log('still logging'))
  await eventually(() => textOf(log).includes('still logging'))
  await (await browser.newBrowserCDPSession()).send('Browser.close').catch(() => {})
})

needs()('the log is emptied at each open, and a link in its place is refused', async () => {
  const log = file('profile/launch-stderr.log')
  await finishFile(await (await openBrowserProfile(at('profile'))).openLog(), 'n')
  expect(textOf(log)).toBe('n')
  link('other/launch-stderr.log', log)
  await expect((await openBrowserProfile(at('other'), { followSymlinks: true })).openLog()).rejects.toMatchObject({
    code: 'ERR_SYMLINK',
  })
})
