// Stryker's threshold is for the total, in which the policy's many mutants would hide a poor score for the core.

import fs from 'node:fs'

const PARTS = ['src/policy/', 'src/core/check.ts', 'src/core/resolve.ts']
const REQUIRED = 90

const { files } = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'))
for (const part of PARTS) {
  const mutants = Object.entries(files).flatMap(([name, file]) => (name.startsWith(part) ? file.mutants : []))
  const count = (...statuses) => mutants.filter(({ status }) => statuses.includes(status)).length
  const caught = count('Killed', 'Timeout')
  const total = caught + count('Survived', 'NoCoverage')
  // A part without mutants fails too.
  const score = total === 0 ? 0 : (100 * caught) / total
  if (score < REQUIRED) process.exitCode = 1
  console.log(`${part}: ${score.toFixed(2)}% (${caught} of ${total})${score < REQUIRED ? `, under ${REQUIRED}%` : ''}`)
}
