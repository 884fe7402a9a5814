// Times contenders in turns, and one contender's memory and stalls.

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

/** Microseconds a call, by contender. Each round runs every contender once, starting with a different one. */
export async function inTurns({ contenders, calls = 1, rounds = 15, reset = () => {} }) {
  const entries = Object.entries(contenders)
  const samples = Object.fromEntries(entries.map(([name]) => [name, []]))
  let serial = 0
  const warmUps = calls >= 100 ? 8 : 1
  for (let round = -warmUps; round < rounds; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const [name, run] = entries[(round + warmUps + turn) % entries.length]
      await reset()
      const start = performance.now()
      let own
      for (let call = 0; call < calls; call++) {
        own = run(serial++)
        if (own instanceof Promise) own = await own
      }
      // A contender that runs in another process reports its own time.
      if (round >= 0) samples[name].push(own?.micros ?? ((performance.now() - start) * 1000) / calls)
    }
  }
  return Object.fromEntries(entries.map(([name]) => [name, median(samples[name])]))
}

/** The longest gap between turns of the event loop, in ms, and how far resident memory rose, in MiB. */
export async function strain(run) {
  globalThis.gc?.()
  const base = process.memoryUsage.rss()
  let [last, stall, peak] = [performance.now(), 0, base]
  const sample = () => {
    stall = Math.max(stall, performance.now() - last)
    peak = Math.max(peak, process.memoryUsage.rss())
    last = performance.now()
  }
  const timer = setInterval(sample, 1)
  await run()
  sample()
  clearInterval(timer)
  return { stall, memory: (peak - base) / 2 ** 20 }
}

/** `entries` files and directories, all open, 100 to a directory unless `width` says otherwise. */
export function openTree(fs, root, entries, width = 100) {
  fs.mkdirSync(root, { recursive: true })
  for (let i = 1, dir = root; i < entries; i++) {
    if (i % width === 0) {
      dir = `${root}/d${i}`
      fs.mkdirSync(dir)
    } else fs.closeSync(fs.openSync(`${dir}/f${i}`, 'w'))
  }
  return root
}
