import { start } from './child.ts'
import { eventually } from './files.ts'

const HOLD = `$| = 1; $SIG{IO} = sub { print "asked\\n" };
  for (@ARGV) { open(my $file, '<', $_) or die $!; fcntl($file, 1024, 1) or die $!; push @held, $file }
  print "held\\n"; sleep 1 for 1..600`

/** Takes a write lease on each file, as Samba or an NFS server does. An open that would wait gets EAGAIN. */
export async function lease(...paths) {
  const { child, output } = start(['perl', '-e', HOLD, ...paths])
  await eventually(() => output.stdout.includes('held') || output.stderr)
  if (output.stderr) throw new Error(output.stderr)
  return { asked: () => eventually(() => output.stdout.includes('asked')), giveBack: () => child.kill() }
}
