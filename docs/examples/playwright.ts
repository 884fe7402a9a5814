// Playwright on a private profile. CHROMIUM names the browser, if Playwright did not install its own.

import { chromium } from 'playwright-core'
import { openHome } from 'private-fs'

const home = await openHome({ app: 'acme' })
const profile = await home.browserProfile()

// Playwright takes the directory as an argument, and rejects --user-data-dir in `args`.
// The resolver rule only keeps this example off the network.
const context = await chromium.launchPersistentContext(profile.dir, {
  executablePath: process.env.CHROMIUM,
  args: ['--host-resolver-rules=MAP * ~NOTFOUND'],
})
const page = await context.newPage()
await page.setContent('<title>Private profile</title>')
console.log(await page.title())
await context.close()
