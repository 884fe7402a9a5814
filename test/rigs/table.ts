/** The mode table, written out apart from the code that implements it. `umask` gives the umask-derived cells. */
export const rows = (umask) => ({
  default: { options: {}, newDir: 0o700, oldDir: 0o700, newFile: 0o600, oldFile: 0o600, newDb: 0o600 },
  homeMode: {
    options: { homeMode: '0701' },
    newDir: 0o701,
    oldDir: 0o700,
    newFile: 0o600,
    oldFile: 0o600,
    newDb: 0o600,
  },
  container: {
    options: { container: true },
    newDir: 0o700,
    oldDir: 0o700,
    newFile: 0o600,
    oldFile: 0o644,
    newDb: 0o664 & ~umask,
  },
  skipChmod: {
    options: { skipChmod: true },
    newDir: 0o700,
    oldDir: 0o755,
    newFile: 0o600,
    oldFile: 0o644,
    newDb: 0o600,
  },
  managed: {
    options: { managed: true },
    newDir: 0o777 & ~umask,
    oldDir: 0o755,
    newFile: 0o666 & ~umask,
    oldFile: 0o644,
    newDb: 0o664 & ~umask,
  },
})

export const UMASKS = [0o000, 0o007, 0o022, 0o077]

/** Every row under every umask, as `[title, row, umask]`. */
export const cells = UMASKS.flatMap((umask) =>
  Object.entries(rows(umask)).map(([name, row]) => [
    `${name} at umask ${umask.toString(8).padStart(3, '0')}`,
    row,
    umask,
  ]),
)
