package help

// Brief is what -h prints. It fits a screen of 80 by 24, with a line to spare for the prompt.
const Brief = `Run exactly one copy of a command, by a Lease in Kubernetes or PostgreSQL.

Usage: leaderexec [flags] -- COMMAND [ARG...]

  --lease NAME          The lock. Default: COMMAND's base name.
  -n, --namespace NAME  Default: as kubectl, then the pod's own.
  --store URL           Use PostgreSQL, for hosts with no cluster.
  --local DIR           Use files in DIR, on one machine.
  --wait D              Give up after D, such as 30s or 5m, with status 123.
  --no-wait             Give up at once if the Lease is held.
  --message TEXT        Say why it is held, to those who wait.
  --slots N             Let up to N run at once.
  --once KEY            Run once among all copies, as for a migration.
  --schedule SPEC       Run at each tick of a schedule, such as '30 2 * * *'.
  --crontab FILE        Run a whole crontab, in place of COMMAND.
  --max-run D           Stop COMMAND after D, with status 124.
  -q, --quiet           Log only errors.

  leaderexec status [NAME]    Show who holds what.
  leaderexec inject -f FILE   Wrap a Kubernetes workload.

"leaderexec --help" has every flag, subcommand and exit status.
`
