/** Headless, and with no traffic of its own: every name fails to resolve. */
export const CHROMIUM_FLAGS = [
  ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking'],
  ...['--disable-component-update', '--disable-sync', '--host-resolver-rules=MAP * ~NOTFOUND'],
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]
