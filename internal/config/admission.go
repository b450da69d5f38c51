package config

import "strings"

func init() {
	settings = append(settings, setting{
		name: "cdp-addr-users", value: "USERS", repeatable: true,
		help: "more users of this machine who may connect to a lease's cdp_addr, by name or id and with commas between, or any",
		set: func(s *Settings, v string) error {
			for name := range strings.SplitSeq(v, ",") {
				if name = strings.TrimSpace(name); name != "" {
					s.CDPAddrUsers = append(s.CDPAddrUsers, name)
				}
			}
			return nil
		},
	})
}
