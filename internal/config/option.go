package config

import (
	"slices"
	"strings"
)

// VariablePrefix starts the name of each flag's environment variable.
const VariablePrefix = "LEADEREXEC_"

// An Option defines a flag and its environment variable. The help, the manual page and the
// completion scripts are all generated from Options.
type Option struct {
	// Name is the long form without its dashes, and Short the optional one-letter form.
	Name, Short string
	// Value is what the help calls the flag's argument, such as "FILE". It is empty for a switch.
	Value string
	// Default is parsed when the option is not given. A default that could not be typed as a value
	// is described in Usage instead.
	Default string
	Usage   string
	// Choices lists the accepted values, if there are only a few. [choice] sets it.
	Choices []string

	// selectsLock marks a value that selects the Lease, the key or the work. A mistake in it would go
	// unnoticed, so an empty variable is an error rather than ignored, and so are quotes around it.
	selectsLock bool
	// holderOnly marks an option that only the leaderexec that holds the Lease can act on.
	// A leaderexec that runs nested inside that one's job ignores it.
	holderOnly bool
	// needsCommand marks an option that makes no sense without a COMMAND.
	needsCommand bool
	// perProcess marks an option that a crontab's variables cannot set for a single job.
	perProcess bool
	// shapesManifest marks a value that rbac and inject need themselves, beyond copying it to a pod's
	// command line. It therefore cannot be a $(VARIABLE) that the kubelet expands later.
	shapesManifest bool
	// listSeparator joins the values of a repeated flag. If it is empty, the last value wins.
	listSeparator string

	// set parses the text and stores the result. Its error continues a sentence that starts with the
	// name of the flag or variable, as in "is empty; give it a value".
	set func(c *Config, text string) error
}

// A Group is a set of options that form one section of the help.
type Group struct {
	Title   string
	Options []Option

	// inherited marks a group whose variables are passed to the job, so that a leaderexec inside the
	// job finds the same Leases.
	inherited bool
	// perProcess has the same meaning as in [Option], for every option of the group.
	perProcess bool
}

// variableName returns the environment variable of an option.
func variableName(option string) string {
	return VariablePrefix + strings.ToUpper(strings.ReplaceAll(option, "-", "_"))
}

func (o Option) variable() string { return variableName(o.Name) }

// IsSwitch reports whether the flag takes no argument.
func (o Option) IsSwitch() bool { return o.Value == "" }

// findOption looks an option up by its long or short name.
func findOption(options []Option, name string) (Option, bool) {
	if name == "" {
		return Option{}, false
	}
	i := slices.IndexFunc(options, func(o Option) bool { return o.Name == name || o.Short == name })
	if i < 0 {
		return Option{}, false
	}
	return options[i], true
}

func optionNames(options []Option) []string {
	var names []string
	for _, option := range options {
		names = append(names, option.Name)
	}
	return names
}

// into builds an option's set function from a parser and the field that receives the result.
func into[T any](parse func(string) (T, error), field func(*Config) *T) func(*Config, string) error {
	return func(c *Config, text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		*field(c) = value
		return nil
	}
}

// optional adapts a parser to a pointer field, in which nil means that the option was not given.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

// choice completes an option that takes one of a few words.
func choice[T ~string](o Option, values []T, field func(*Config) *T) Option {
	for _, value := range values {
		o.Choices = append(o.Choices, string(value))
	}
	o.Value = strings.Join(o.Choices, "|")
	o.set = into(oneOf[T](o.Choices), field)
	return o
}
