import path from 'node:path'
import fc from 'fast-check'
import { at, dir, file } from './files.ts'

/** One line for each finding of a report on the directory `t`. */
export const brief = ({ findings }) =>
  findings.map((each) => `${path.relative(at('t'), each.path) || '.'} ${each.code} ${each.exposure}`)

/** A random tree of modes, for `build`. */
export const { tree } = fc.letrec((tie) => ({
  tree: fc.record({
    mode: fc
      .tuple(fc.constantFrom(0, 1, 4, 5, 7), fc.constantFrom(0, 1, 4, 5, 5, 7))
      .map(([group, other]) => 0o700 | (group << 3) | other),
    children: fc.array(
      fc.oneof(
        { maxDepth: 4 },
        fc.record({ mode: fc.constantFrom(0o600, 0o640, 0o604, 0o644, 0o755, 0o666) }),
        tie('tree'),
      ),
      { maxLength: 4 },
    ),
  }),
}))

/** Lays out a tree and returns its paths, the root first. */
export function build(name, { mode, children }, gid = undefined) {
  const owner = gid === undefined ? undefined : 0
  if (!children) return [file(name, mode, { uid: owner, gid })]
  return [dir(name, mode, owner, gid), ...children.flatMap((child, i) => build(`${name}/${i}`, child, gid))]
}
