// A directory that was resolved once. Everything that the library does, it does to one name inside such a directory.

import type { Stats } from 'node:fs'
import { systemError } from '../errors.js'
import { holdsStill, judgeWay, type Way } from '../policy/ancestry.js'
import type { Who } from '../policy/decide.js'
import * as sys from '../sys/fs.js'
import { isSameEntry, release } from '../sys/io.js'
import { canPin, pinEntry, pinnedPath } from '../sys/pin.js'
import { child } from '../sys/platform.js'

/** One name in a directory. */
export interface Place {
  readonly dir: Dir
  readonly name: string
  /** The path without links. It is for judging and for messages, not for system calls. */
  readonly real: string
  /** The entry as system calls must name it. */
  readonly at: string
  /** What stood there when we looked. */
  readonly stat: Stats | undefined
  /** A link was followed as the last component of the path. */
  readonly linked?: boolean
}

/** Past this length a directory is named by descriptor, so that no path outgrows PATH_MAX. */
const LONG_PATH = 512

/** How a directory was reached. */
interface Origin {
  readonly real: string
  /** A descriptor that holds the directory, which the `Dir` takes over. */
  readonly pin?: number
  /** A path through a held directory above. */
  readonly via?: string
  readonly stat?: Stats
  readonly way: () => Way
}

export class Dir implements Disposable {
  /** The path without links. */
  readonly real: string
  /** The directory as system calls must name it. */
  readonly at: string
  readonly #who: Who
  readonly #findWay: () => Way
  #pin: number | undefined
  #stat: Stats | undefined
  #way: Way | undefined

  constructor(who: Who, { real, pin, via, stat, way }: Origin) {
    this.real = real
    this.at = pin === undefined ? (via ?? real) : pinnedPath(pin)
    this.#who = who
    this.#findWay = way
    this.#pin = pin
    this.#stat = stat
  }

  get isHeld(): boolean {
    return this.#pin !== undefined
  }

  get stat(): Stats {
    this.#stat ??= sys.stat(this.at)
    return this.#stat
  }

  /** Who could replace this directory, or one above it. */
  get way(): Way {
    this.#way ??= this.#findWay()
    return this.#way
  }

  /** Who could replace this directory or its entry. */
  wayTo({ real, stat }: Place): Way {
    return judgeWay(this.#who, [{ path: real, stat, parent: { path: this.real, stat: this.stat } }], this.way)
  }

  /** Whether no other account can make the entry's `at` lead elsewhere. */
  secures(entry: Stats): boolean {
    return (this.at !== this.real || this.way.steady) && holdsStill(this.#who.caller, entry, this.stat)
  }

  /** A name that is taken to be free, such as one that we made up. */
  vacancy(name: string): Place {
    return { dir: this, name, real: child(this.real, name), at: child(this.at, name), stat: undefined }
  }

  /** Looks at what has this name now. A link is not followed. */
  place(name: string): Place {
    const at = child(this.at, name)
    return {
      dir: this,
      name,
      real: this.at === this.real ? at : child(this.real, name),
      at,
      stat: sys.lstat(at),
    }
  }

  /** Opens a directory in this one, which must stay open for as long. One that has been swapped is `ENOENT`. */
  enter(place: Place, stat: Stats): Dir {
    const { real, at } = place
    const way = this.wayTo({ ...place, stat })
    const origin = { real, stat, way: () => way }
    if (!canPin() || (way.steady && real.length <= LONG_PATH)) return new Dir(this.#who, origin)
    if (this.secures(stat) && at.length <= LONG_PATH) return new Dir(this.#who, { ...origin, via: at })
    const pin = pinEntry(at)
    try {
      const held = sys.fstat(pin)
      if (held.isDirectory() && isSameEntry(stat, held)) return new Dir(this.#who, { ...origin, pin })
      throw systemError('ENOENT', real)
    } catch (error) {
      release(pin)
      throw error
    }
  }

  /** The same, for whatever directory has this name now. */
  open(name: string): Dir {
    const place = this.place(name)
    if (place.stat?.isDirectory()) return this.enter(place, place.stat)
    throw systemError('ENOENT', place.real)
  }

  [Symbol.dispose](): void {
    release(this.#pin)
    this.#pin = undefined
  }
}
