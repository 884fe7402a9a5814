// refresh-token.ts <home>. The gateway runs two of these at once. Only the first finds the token expired.

import { openHome } from 'private-fs'

const home = await openHome({ app: 'acme', dir: process.argv[2], secrets: ['demo-token.json'], onFinding() {} })

let refreshed = false
const { token } = await home.updateJson<{ token: string; expires: number }>('demo-token.json', async (auth) => {
  if (auth && auth.expires > Date.now()) return auth
  // This stands for the request to the provider, during which the other process has to wait.
  await new Promise((resolve) => setTimeout(resolve, 200))
  refreshed = true
  return { token: `not-a-real-token-${process.pid}`, expires: Date.now() + 3_600_000 }
})
console.log(`Process ${process.pid} ${refreshed ? 'refreshed' : 'reused'} ${token}`)
