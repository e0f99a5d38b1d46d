package help

// Brief is what -h prints. It fits a screen of 80 by 24, with a line to spare for the prompt.
const Brief = `Run exactly one copy of a command, using Kubernetes, PostgreSQL or a file.

Usage: leaderexec [flags] -- COMMAND [ARG...]

  --lease NAME          The name of the lock. Default: COMMAND's base name.
  -n, --namespace NAME  The Lease's namespace. Default: as for kubectl.
  --store URL           Use PostgreSQL, for hosts with no cluster.
  --local DIR           Use files in DIR, on one machine.
  --wait D              Give up after D, such as 30s or 5m, with status 123.
  --no-wait             Give up immediately if the Lease is held.
  --message TEXT        Tell waiting processes why the Lease is held.
  --slots N             Allow up to N copies at the same time.
  --once KEY            Run only once for KEY, for example a migration.
  --schedule SPEC       Run on a schedule, such as '30 2 * * *'.
  --crontab FILE        Run a whole crontab, instead of COMMAND.
  --max-run D           Stop COMMAND after D, with status 124.
  -q, --quiet           Log only errors.

  leaderexec status [NAME]    Show who holds each Lease, and why.
  leaderexec inject -f FILE   Wrap a Kubernetes workload.

"leaderexec --help" lists every flag, subcommand and exit status.
`
