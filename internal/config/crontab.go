package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"leaderexec/internal/crontab"
	"leaderexec/supervisor/feature/notify"
)

// This file turns each line of a crontab into a Job. The line's options are those of the command
// line, overridden by the LEADEREXEC_ variables and CRON_TZ above it in the file.

// A CronJob is the part of a Job that comes from a line of a crontab.
type CronJob struct {
	crontab.Job
	// Crontab is the name that --lease gives to the whole file.
	Crontab string
	// Env has the file's variables for the job's environment, as NAME=value: all but the LEADEREXEC_ ones.
	Env []string
	// Mail is zero unless the line has a MAILTO that works. It has no Subject.
	Mail notify.Mail
}

// Lookup returns the value of a variable in Env, or "".
func (j *CronJob) Lookup(name string) string {
	value, _ := Environment(j.Env).lookUp(name)
	return value
}

// Same reports whether two jobs are equal, apart from the line numbers of the jobs and their variables.
func (j *CronJob) Same(other *CronJob) bool {
	sameVariable := func(a, b crontab.Variable) bool { return a.Name == b.Name && a.Value == b.Value }
	return j.Spec == other.Spec &&
		j.Command == other.Command &&
		j.Input == other.Input &&
		j.Mail == other.Mail &&
		slices.EqualFunc(j.Variables, other.Variables, sameVariable)
}

// maxCrontabName leaves room for a job's name within the name of a Lease, and of a --local file.
const maxCrontabName = 180

// reconcileCrontab is reconcile for a command line with --crontab. It does not read the file.
func (c *Config) reconcileCrontab() error {
	option := c.given["crontab"]
	if len(c.Words) > 0 {
		return option.errorf("takes its commands from the file; remove COMMAND, or add it to the file")
	}
	if len(c.Leases) != 1 || len(c.Leases[0]) > maxCrontabName {
		return option.errorf("names each job's Lease NAME-JOB; give one --lease NAME of up to %d characters",
			maxCrontabName)
	}
	if other, found := c.firstGiven("schedule", "label-pod"); found {
		return option.errorf("and %s contradict each other; remove one", other.name)
	}
	c.fillDefaults()
	// A sample job shows whether the other flags suit a schedule, even if the file has no jobs.
	if _, err := c.parseJob(crontab.Job{Name: "job", Spec: "day", Command: "true"}); err != nil {
		return err
	}
	return c.resolveTiming()
}

// CrontabJobs reads the --crontab file. It returns a Job for each line, set up as if the line had
// been given to --schedule, and warnings for the file's author. All the jobs share c.Process.
func (c *Config) CrontabJobs() (jobs []*Job, warnings []string, err error) {
	table, err := crontab.Read(c.Crontab)
	if err == nil {
		jobs, err = c.parseJobs(table)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("crontab %s: %w", Quoted(c.Crontab), err)
	}
	mailWarnings := addMail(jobs)
	return jobs, slices.Concat(table.Warnings, mailWarnings, unusedSettingWarnings(table)), nil
}

// addMail sets each job's Mail. Mail that cannot be sent is no reason not to run a job, so it gives a warning.
func addMail(jobs []*Job) (warnings []string) {
	for _, job := range jobs {
		mail, err := mailFor(job.Cron.Job)
		job.Cron.Mail = mail
		if err != nil && !slices.Contains(warnings, err.Error()) {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

func (c *Config) parseJobs(table crontab.Table) ([]*Job, error) {
	// This also covers variables that apply to no job.
	for _, variable := range table.Variables {
		if _, err := c.optionSetBy(variable); err != nil {
			return nil, err
		}
	}
	var jobs []*Job
	for _, line := range table.Jobs {
		job, err := c.parseJob(line)
		if err != nil {
			return nil, withLineNumber(err, line.Line)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// withLineNumber adds the job's line to an error, unless the error already has that of a variable.
func withLineNumber(err error, jobLine int) error {
	if invalid, ok := errors.AsType[optionError](err); ok && invalid.source.line != 0 {
		return err
	}
	return crontab.LineError{Line: jobLine, Err: err}
}

// parseJob builds the options of one line, and parses and checks them like those of a command line.
// That needs a whole Config, since some of the checks also involve the options of the process.
func (c *Config) parseJob(line crontab.Job) (*Job, error) {
	job := newConfig(c.Command)
	job.Cron = &CronJob{Job: line, Crontab: c.Leases[0]}
	job.Words = []string{line.Command}

	maps.Copy(job.given, c.given)
	delete(job.given, "crontab")
	job.given["schedule"] = source{text: line.Spec, name: c.Source("crontab"), isFlag: true}
	job.given["lease"] = source{text: c.Leases[0] + "-" + line.Name, name: c.Source("lease"), isFlag: true}

	byLine := func(a, b crontab.Variable) int { return a.Line - b.Line }
	for _, variable := range slices.SortedFunc(slices.Values(line.Variables), byLine) {
		if err := job.addCrontabVariable(variable); err != nil {
			return nil, err
		}
	}
	if zone, found := job.given["timezone"]; found {
		// As a flag, the zone would be rejected for an @every line, which has no use for it.
		zone.isFlag = false
		job.given["timezone"] = zone
	}

	if err := job.applyOptions(nil); err != nil {
		return nil, err
	}
	if err := job.reconcile(); err != nil {
		return nil, err
	}
	return &job.Job, nil
}

// addCrontabVariable applies a variable to a job's options, its environment, or both for CRON_TZ.
// An empty value leaves the option as the command line has it.
func (c *Config) addCrontabVariable(variable crontab.Variable) error {
	option, err := c.optionSetBy(variable)
	if err != nil {
		return err
	}
	setting := source{
		text: variable.Value,
		name: fmt.Sprintf("line %d: %s", variable.Line, variable.Name),
		line: variable.Line,
		// It counts as a flag, so that a setting which would have no effect is rejected.
		isFlag: true,
	}
	if option != "" && !setting.isBlank() {
		c.given[option] = setting
	}
	if !strings.HasPrefix(variable.Name, VariablePrefix) {
		c.Cron.Env = append(c.Cron.Env, variable.Name+"="+variable.Value)
	}
	return nil
}

// optionSetBy returns the option that a crontab's variable sets, or "" for an ordinary variable.
// It fails for a name that looks like one of ours but is not a setting of a job.
func (c *Config) optionSetBy(variable crontab.Variable) (string, error) {
	if variable.Name == crontab.ZoneVariable {
		return "timezone", nil
	}
	suffix, looksLikeOurs := cutVariablePrefix(variable.Name)
	if !looksLikeOurs {
		return "", nil
	}
	option, perProcess := c.Command.optionWithVariable(variable.Name)
	var err error
	switch {
	case option == "":
		err = fmt.Errorf("there is no setting %s for a job; %s", Quoted(variable.Name), c.suggestSetting(suffix))
	case perProcess:
		err = fmt.Errorf("%s cannot differ from job to job; "+
			"remove the line, and give --%s on the command line if you need it", variable.Name, option)
	default:
		return option, nil
	}
	return "", crontab.LineError{Line: variable.Line, Err: err}
}

// optionWithVariable returns the name of the option that has this variable, or "" if there is none.
func (c *Command) optionWithVariable(variable string) (name string, perProcess bool) {
	for _, group := range c.Groups {
		for _, option := range group.Options {
			if option.variable() == variable {
				return option.Name, option.perProcess || group.perProcess
			}
		}
	}
	return "", false
}

// suggestSetting gives advice for an unknown variable, from the part of its name after our prefix.
func (c *Config) suggestSetting(suffix string) string {
	if meant := likelyMeant(suffix, optionNames(c.Command.Options()), nil); meant != "" {
		return fmt.Sprintf("did you mean %s?", variableName(meant))
	}
	return fmt.Sprintf(`"leaderexec --help" lists the flags, such as --max-run, which is %s here`,
		variableName("max-run"))
}

// unusedSettingWarnings warns of settings below the last job. Their author probably meant them for
// the jobs above.
func unusedSettingWarnings(table crontab.Table) []string {
	if len(table.Jobs) == 0 {
		return nil
	}
	lastJob := table.Jobs[len(table.Jobs)-1]
	var warnings []string
	for _, v := range table.Variables {
		isSetting := v.Name == crontab.ZoneVariable || strings.HasPrefix(v.Name, VariablePrefix)
		if isSetting && v.Line > lastJob.Line && strings.TrimSpace(v.Value) != "" {
			warnings = append(warnings, fmt.Sprintf("line %d: sets %s for no job, "+
				"since a setting applies only to the lines below it; move it up, or remove it", v.Line, v.Name))
		}
	}
	return warnings
}
