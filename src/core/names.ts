// The names that we make up.

import { signedName } from '../sys/maker.js'
import { crypto } from '../sys/platform.js'

export const randomName = (): string => crypto().randomUUID().replaceAll('-', '')

export const stagedName = (): string => `.private-fs-${signedName()}.tmp`

/** For the only whole copy of a file that is being rewritten in place. No sweep removes it. */
export const rescueName = (): string => `.private-fs-${signedName()}.rescue`
