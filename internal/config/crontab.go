package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"leaderexec/internal/crontab"
)

// A CronJob is what a crontab's line adds to its Config.
type CronJob struct {
	crontab.Job
	// Crontab is the --lease of the whole file.
	Crontab string
	// Env has the file's variables that set no flag, as NAME=value.
	Env []string
}

// Lookup returns the value that the file gives a variable.
func (j *CronJob) Lookup(name string) string {
	value, _ := Environment(j.Env).lookUp(name)
	return value
}

// ofProcess lists the options that a line of a crontab cannot set, besides those of the connection and the log.
var ofProcess = []string{"lease", "command", "identity", "schedule", "crontab", "dry-run", "listen", "advertise", "label-pod", "pod-name"}

// maxCrontabName leaves room for a job's name, in that of a Lease and of its file.
const maxCrontabName = 180

func (c *Config) reconcileCrontab() error {
	switch {
	case len(c.Words) > 0:
		return fmt.Errorf("%s has the commands, so give no other; put each in the file", c.Source("crontab"))
	case len(c.Leases) != 1 || len(c.Leases[0]) > maxCrontabName:
		return fmt.Errorf("%s names each job's Lease NAME-JOB; give one --lease NAME of up to %d characters", c.Source("crontab"), maxCrontabName)
	case c.has("schedule"), c.has("label-pod"):
		return fmt.Errorf("%s and %s contradict each other; leave one out", c.Source("crontab"), cmp.Or(c.Source("schedule"), c.Source("label-pod")))
	}
	c.fillDefaults()
	_, err := c.forJob(crontab.Job{Name: "job", Spec: "day", Command: "true"})
	return cmp.Or(err, c.reconcileTiming())
}

// CrontabJobs reads the --crontab file. It returns a Job for each line, set up as if the line had
// been given to --schedule, and warnings for the file's author. All the jobs share c.Process.
func (c *Config) CrontabJobs() (jobs []*Job, warnings []string, err error) {
	configs, warnings, err := c.ReadCrontab()
	for _, parsed := range configs {
		jobs = append(jobs, &parsed.Job)
	}
	return jobs, warnings, err
}

// ReadCrontab returns a Config for each job, as if that had been given to --schedule, and what the file's author should know.
func (c *Config) ReadCrontab() (jobs []*Config, complaints []string, err error) {
	table, err := crontab.Read(c.Crontab)
	if err == nil {
		jobs, err = c.forJobs(table)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("crontab %s: %w", Quoted(c.Crontab), err)
	}
	return jobs, append(table.Complaints, unusedSettings(table)...), nil
}

func (c *Config) forJobs(table crontab.Table) (jobs []*Config, err error) {
	for _, v := range table.Variables {
		if _, err := c.settingOf(v.Name); err != nil {
			return nil, fmt.Errorf("line %d: %w", v.Line, err)
		}
	}
	for _, line := range table.Jobs {
		job, err := c.forJob(line)
		if err != nil && strings.HasPrefix(err.Error(), "line ") {
			return nil, err // It names the line of a variable.
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Line, err)
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// unusedSettings complains of those below the last job. Their author probably meant them for the jobs above.
func unusedSettings(table crontab.Table) (complaints []string) {
	if len(table.Jobs) == 0 {
		return nil
	}
	lastJob := table.Jobs[len(table.Jobs)-1]
	for _, v := range table.Variables {
		isSetting := v.Name == crontab.ZoneVariable || strings.HasPrefix(v.Name, VariablePrefix)
		if isSetting && v.Line > lastJob.Line && strings.TrimSpace(v.Value) != "" {
			complaints = append(complaints, fmt.Sprintf("line %d: sets %s for no job, since a setting applies only to the lines below it; move it up, or remove it", v.Line, v.Name))
		}
	}
	return complaints
}

func (c *Config) forJob(line crontab.Job) (*Config, error) {
	job := &Config{Command: c.Command, Job: Job{given: maps.Clone(c.given), Cron: &CronJob{Job: line, Crontab: c.Leases[0]}, Words: []string{line.Command}}}
	delete(job.given, "crontab")
	job.given["schedule"] = source{text: line.Spec, name: c.Source("crontab"), isFlag: true}
	job.given["lease"] = source{text: c.Leases[0] + "-" + line.Name, name: c.Source("lease"), isFlag: true}
	if zone, found := job.given["timezone"]; found {
		job.given["timezone"] = source{text: zone.text, name: zone.name} // A line with a duration has no use for it.
	}
	for _, v := range slices.SortedFunc(slices.Values(line.Variables), func(a, b crontab.Variable) int { return a.Line - b.Line }) {
		if err := job.takeVariable(v); err != nil {
			return nil, fmt.Errorf("line %d: %w", v.Line, err)
		}
	}
	return job, cmp.Or(job.apply(nil), job.reconcile())
}

// takeVariable lets an empty value leave an option as the command line has it.
func (c *Config) takeVariable(v crontab.Variable) error {
	option, err := c.settingOf(v.Name)
	if option != "" && strings.TrimSpace(v.Value) != "" {
		// It counts as a flag, so that one which would do nothing is refused. But a line with a duration has no use for a zone.
		c.given[option] = source{text: v.Value, name: fmt.Sprintf("line %d: %s", v.Line, v.Name), isFlag: option != "timezone"}
	}
	if !strings.HasPrefix(v.Name, VariablePrefix) {
		c.Cron.Env = append(c.Cron.Env, v.Name+"="+v.Value)
	}
	return err
}

// settingOf returns the option that a crontab's variable sets, or "" for an ordinary variable.
func (c *Config) settingOf(variable string) (option string, err error) {
	if variable == crontab.ZoneVariable {
		return "timezone", nil
	}
	if !strings.HasPrefix(letters(variable), letters(VariablePrefix)) {
		return "", nil
	}
	for _, g := range c.Command.Groups {
		for _, o := range g.Options {
			switch {
			case o.variable() != variable:
			case slices.Contains(ofProcess, o.Name) || g.inherited && g.Title != timingGroup().Title:
				return "", fmt.Errorf("%s cannot differ from job to job; remove the line, and give --%s on the command line if you need it", variable, o.Name)
			default:
				return o.Name, nil
			}
		}
	}
	advice := fmt.Sprintf(`"leaderexec --help" lists the flags, such as --max-run, which is %sMAX_RUN here`, VariablePrefix)
	if meant := likelyMeant(strings.TrimPrefix(letters(variable), letters(VariablePrefix)), optionNames(c.Command.Options()), nil); meant != "" {
		advice = fmt.Sprintf("did you mean %s?", Option{Name: meant}.variable())
	}
	return "", fmt.Errorf("there is no setting %s for a job; %s", Quoted(variable), advice)
}

// Same ignores where in the file two jobs and their variables stand.
func (j *CronJob) Same(other *CronJob) bool {
	return j.Spec == other.Spec && j.Command == other.Command && j.Input == other.Input &&
		slices.EqualFunc(j.Variables, other.Variables, func(a, b crontab.Variable) bool { return a.Name == b.Name && a.Value == b.Value })
}
