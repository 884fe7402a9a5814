// Limits how many calls are in progress at once.

export interface Slot {
  /** Gives the slot back, or stops waiting for it. It may be called more than once. */
  release(): void
}

export class Slots {
  #free: number
  #incoming: (() => void)[] = []
  #outgoing: (() => void)[] = []

  constructor(count: number) {
    this.#free = count
  }

  /** Calls `granted` as soon as a slot is free, which may be at once. Requests are served in order. */
  request(granted: () => void): Slot {
    let state: 'waiting' | 'held' | 'released' = 'waiting'
    this.#incoming.push(() => {
      if (state !== 'waiting') return
      state = 'held'
      this.#free--
      granted()
    })
    this.#serve()
    const release = () => {
      if (state === 'held') this.#free++
      state = 'released'
      this.#serve()
    }
    return { release }
  }

  #serve(): void {
    while (this.#free > 0 && this.#outgoing.length + this.#incoming.length > 0) {
      if (this.#outgoing.length === 0) [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing]
      this.#outgoing.pop()?.()
    }
  }
}
