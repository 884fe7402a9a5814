// npm run bench [-- pattern]. Prints a Markdown table. BENCH_TMPFS and BENCH_DISK name the two file systems.

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import { parseArgs } from 'node:util'
import { inTurns, strain } from './measure.mjs'

if (Number.parseInt(process.versions.node, 10) < 22) throw new Error('The peers need Node 22 or later.')
const { cases } = await import('./cases.mjs')
const { values, positionals } = parseArgs({ options: { base: { type: 'string' } }, allowPositionals: true })

/** Each case has a process of its own, so that none inherits another's heap or compiled code. */
async function runCase(name, base) {
  process.umask(0o022)
  const root = fs.mkdtempSync(`${base}/bench-`)
  process.env.HOME = process.env.TMPDIR = `${root}/unused`
  try {
    const job = await cases[name](root)
    await job.reset?.()
    const felt = job.inline ? undefined : await strain(() => job.contenders.ours(-1))
    console.log(JSON.stringify({ ...felt, limit: job.limit, lead: job.lead, times: await inTurns(job) }))
  } finally {
    fs.rmSync(root, { recursive: true })
  }
}

const time = (micros) =>
  micros < 1000 ? `${micros.toPrecision(3)} µs` : `${(micros / 1000).toFixed(micros < 100_000 ? 1 : 0)} ms`

function cells({ times: { ours, bare, ...peers }, limit, lead }) {
  const fastest = Math.min(...Object.values(peers))
  const hasPeer = Number.isFinite(fastest)
  const ahead = hasPeer && fastest / ours >= (lead ?? 2)
  const met = lead ? ahead : limit ? ours / bare <= limit && (!hasPeer || ahead) : ours / bare <= 1.25 || ahead
  return [
    time(ours),
    hasPeer ? `${(fastest / ours).toFixed(1)}x` : '',
    `${bare ? (ours / bare).toFixed(2) : ''}${met ? '' : ' ✗'}`,
  ]
}

if (values.base) await runCase(positionals[0], values.base)
else {
  const bases = [process.env.BENCH_TMPFS ?? '/dev/shm', process.env.BENCH_DISK ?? os.tmpdir()]
  const TMPFS = 0x01021994
  if (bases.some((base, i) => (fs.statfsSync(base).type === TMPFS) !== (i === 0))) {
    throw new Error('Set BENCH_TMPFS to a directory on tmpfs, and BENCH_DISK to one that is not.')
  }
  console.log(`Node ${process.version}, ${os.availableParallelism()} cores of ${os.cpus()[0].model}\n`)
  console.log('| work | tmpfs | vs peer | of bare | disk | vs peer | of bare | stall ms | MiB |')
  console.log(`|---|${'--:|'.repeat(8)}`)
  for (const name of Object.keys(cases).filter((name) => new RegExp(positionals[0] ?? '').test(name))) {
    const results = bases.map((base) =>
      JSON.parse(execFileSync(process.execPath, ['--expose-gc', process.argv[1], name, '--base', base])),
    )
    const worst = (key) => (key in results[0] ? Math.max(...results.map((result) => result[key])).toFixed(0) : '')
    console.log(`| ${[name, ...results.flatMap(cells), worst('stall'), worst('memory')].join(' | ')} |`)
  }
}
