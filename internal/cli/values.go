package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// expectedValues says what a flag of each of pflag's types takes.
var expectedValues = map[string]string{
	"bool":     "true or false",
	"duration": "a time with a unit, such as 30s, 5m or 1h30m",
	"float64":  "a number, such as 2 or 1.5",
	"int":      "a whole number",
	"int64":    "a whole number",
}

// explainValue rewords the error for a flag's value that cannot be parsed, which would name one of Go's functions.
func explainValue(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	switch expected := expectedValues[flag.Value.Type()]; {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("--%s %.40q is out of range", flag.Name, invalid.GetValue())
	case expected != "":
		return fmt.Errorf("--%s is %.40q; give %s", flag.Name, invalid.GetValue(), expected)
	}
	return err
}
