// Command manual writes the man pages and shell completions, from the programs' own help.
package main

import (
	"bytes"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("Usage: manual SHARE-FOLDER VERSION")
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func write(share, version string) error {
	root := cli.Root()
	var bash, zsh, fish bytes.Buffer
	if err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)); err != nil {
		return err
	}
	files := map[string][]byte{
		"bash-completion/completions/offstage":    bash.Bytes(),
		"zsh/site-functions/_offstage":            zsh.Bytes(),
		"fish/vendor_completions.d/offstage.fish": fish.Bytes(),
	}
	for _, p := range append(commandPages(root), brokerPage()) {
		files["man/man1/"+p.name+".1"] = p.roff(version)
	}
	for name, content := range files {
		path := filepath.Join(share, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
