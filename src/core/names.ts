// The names that we make up.

import { crypto } from '../sys/platform.js'

export const randomName = (): string => crypto().randomUUID().replaceAll('-', '')

export const stagedName = (): string => `.private-fs-${randomName()}.tmp`
