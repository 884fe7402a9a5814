// The names that we make up, and how walks recognise them.

import { crypto } from '../node.js'

export const randomName = (): string => crypto().randomUUID().replaceAll('-', '')

export const stagedName = (): string => `.private-fs-${randomName()}.tmp`

export const isStagedName = (name: string): boolean => name.startsWith('.private-fs-') && name.endsWith('.tmp')

/** Starts the name of a shell snapshot's directory, and of each file in it. */
export const SNAPSHOT = 'private-fs-shell'

export const isSnapshotName = (name: string): boolean => name.startsWith(SNAPSHOT)

const STALE_MS = 24 * 60 * 60 * 1000

/** Whether a staged entry is so old that its writer must have died. */
export const isStale = (name: string, mtimeMs: number): boolean => isStagedName(name) && Date.now() - mtimeMs > STALE_MS
