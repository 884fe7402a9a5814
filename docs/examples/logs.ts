// Private logs with pino and winston.

import pino from 'pino'
import { openHome } from 'private-fs'
import winston from 'winston'

const home = await openHome({ app: 'acme', dirs: ['logs'], files: ['logs/winston.log'] })

// pino keeps only the number. A FileHandle would close it under pino when it is collected, so take the Sync form.
pino(pino.destination(home.openFileSync('logs/pino.log', 'a'))).info('started')

// winston makes its rotated files itself, so give it the policy's mode. Declaring the log above narrows an old one.
const file = new winston.transports.File({
  filename: home.path('logs/winston.log'),
  options: { flags: 'a', mode: home.policy.fileMode },
  maxsize: 1024,
  tailable: true,
  maxFiles: 3,
})
const logger = winston.createLogger({ transports: [file] })
for (let line = 0; line < 50; line++) {
  logger.info(`line ${line}`)
  await new Promise((resolve) => setTimeout(resolve, 2))
}
