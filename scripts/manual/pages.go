package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/config"
)

// page is a man page. Cobra's own generator is not used, because it would format flags as --port=[] and drop the names
// of their values.
type page struct {
	name, summary string
	body          bytes.Buffer
}

var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`, "\n.", "\n\\&.").Replace

func (p *page) section(title string) { fmt.Fprintf(&p.body, ".SH %s\n", title) }

func (p *page) prose(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		fmt.Fprintf(&p.body, ".PP\n\\&%s\n", escape(paragraph))
	}
}

func (p *page) verbatim(text string) { fmt.Fprintf(&p.body, ".nf\n\\&%s\n.fi\n", escape(text)) }

func (p *page) item(term, meaning string) {
	fmt.Fprintf(&p.body, ".TP\n\\fB%s\\fR\n\\&%s\n", escape(term), escape(meaning))
}

func (p *page) flag(f *pflag.Flag) {
	value, meaning := pflag.UnquoteUsage(f)
	term := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	if !f.Hidden {
		p.item(term, meaning)
	}
}

func (p *page) roff(version string) []byte {
	return fmt.Appendf(nil, ".TH %s 1 \"\" \"offstage %s\" \"offstage manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n%s",
		strings.ToUpper(p.name), version, p.name, escape(p.summary), &p.body)
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// commandPages returns the pages for a command and for all of its subcommands.
func commandPages(cmd *cobra.Command) []*page {
	p := &page{name: pageName(cmd), summary: cmd.Short}
	pages := []*page{p}
	p.section("SYNOPSIS")
	if cmd.HasSubCommands() {
		p.prose(cmd.CommandPath() + " COMMAND [flags]")
	} else {
		p.prose(cmd.UseLine())
	}
	p.section("DESCRIPTION")
	p.prose(cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.HasSubCommands() {
		p.section("COMMANDS")
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			p.item(pageName(sub)+"(1)", sub.Short)
			pages = append(pages, commandPages(sub)...)
		}
	}
	p.section("OPTIONS")
	cmd.LocalFlags().VisitAll(p.flag)
	cmd.InheritedFlags().VisitAll(p.flag)
	if cmd.Example != "" {
		p.section("EXAMPLES")
		p.verbatim(cmd.Example)
	}
	p.section("SEE ALSO")
	if cmd.HasParent() {
		p.prose(pageName(cmd.Parent()) + "(1), offstaged(1)")
	} else {
		p.prose("offstaged(1), and the manual in share/doc/offstage/docs")
	}
	return pages
}

func brokerPage() *page {
	p := &page{name: "offstaged", summary: "The broker that lends offstage's desktops, ports and browsers"}
	p.section("DESCRIPTION")
	for line := range strings.Lines(config.Usage(p.name)) {
		if row, isRow := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "  "); isRow {
			term, meaning, _ := strings.Cut(row, "  ")
			p.item(term, strings.TrimSpace(meaning))
		} else if row == "" {
			p.body.WriteString(".PP\n")
		} else {
			p.body.WriteString(escape(line))
		}
	}
	p.section("FILES")
	p.item("~/.config/offstage/config.toml", "the settings; with OFFSTAGE_HOME, config.toml in that folder")
	p.section("SEE ALSO")
	p.prose("offstage(1)")
	return p
}
