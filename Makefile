VERSION ?= $(shell scripts/version.sh)
LDFLAGS := -s -w -X github.com/offstage-dev/offstage/internal/util/version.stamp=$(VERSION)
WINDOWLESS = $(if $(filter windows,$(or $(GOOS),$(shell go env GOOS))),-ldflags './cmd/offstaged=$(LDFLAGS) -H windowsgui')

# All code is vetted and linted for each of these.
SYSTEMS := linux/amd64 windows/amd64 darwin/arm64

# The suites that `make test` runs. To add a suite, add a target and list it here.
HOST_SUITES := test-limits test-node test-python test-wine test-node-windows
LAB_SUITES := test-docker test-kubernetes
SUITES := test-go $(HOST_SUITES) $(LAB_SUITES)

# Narrow a run: make quick PKG=./e2e RUN=Scrub, or make bench RUN=idle.
PKG ?= ./...
RUN ?=

.PHONY: build dist demo deps test suites host-suites lab-suites $(SUITES) test-python-windows soak quick lint bench clean help

# Lint and the tests compile every dependency four times, which takes half as long without the optimiser. The standard
# library and our own code are still optimised.
lint $(SUITES): export GOFLAGS += -trimpath -buildvcs=false '-gcflags=all=-N -l -dwarf=false' \
	-gcflags=std=-dwarf=false -gcflags=github.com/offstage-dev/...=-dwarf=false
# Vet is off because the lint target runs it. Results are never cached, because go test would not notice that a missing
# program has since been installed.
GOTEST := go test -vet=off -count 1

build: ## build offstage and offstaged into bin/
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' $(WINDOWLESS) -o bin/ ./cmd/offstage ./cmd/offstaged

dist: ## make every package in dist/, or those of TARGETS="linux/amd64 ..."
	@scripts/packages.sh node dist
	scripts/dist.sh '$(VERSION)' $(TARGETS)

demo: ## install what is missing, build, and run X programs side by side
	@scripts/packages.sh demo
	@$(MAKE) --no-print-directory build
	@scripts/demo.sh

deps: node_modules/.package-lock.json ## install the packages that the tests need
	@scripts/packages.sh demo dist test
	@scripts/geckodriver.sh >/dev/null || [ -z "$$CI" ]

node_modules/.package-lock.json: package-lock.json
	@scripts/packages.sh node
	npm ci --no-audit --no-fund

# Lint runs alongside the suites at low priority.
test: node_modules/.package-lock.json ## install what is missing, lint, and run every test
	@$(MAKE) --no-print-directory -j 2 lint suites

# The Go tests use every core. The labs mostly wait, so the other suites run beside them. Wine is installed first,
# because the labs use apt too.
suites:
	@$(MAKE) --no-print-directory -j 1 deps test-go
	@scripts/packages.sh wine
	@$(MAKE) --no-print-directory -j 2 host-suites lab-suites

host-suites:
	@$(MAKE) --no-print-directory -j 1 $(HOST_SUITES)

lab-suites:
	@$(MAKE) --no-print-directory -j 1 $(LAB_SUITES)

test-go: ## the Go tests, with the race detector
	$(GOTEST) -race -timeout 15m -run '$(RUN)' $(PKG)

test-docker: node_modules/.package-lock.json ## the docker allocator, on a real engine in a throwaway lab (needs root)
	@go mod download
	scripts/lab.sh docker $(GOTEST) -race -tags lab -run '$(or $(RUN),Docker)' ./e2e/allocators

test-kubernetes: node_modules/.package-lock.json ## the kubernetes allocator and deploy/, on a real cluster in a throwaway lab (needs root)
	@go mod download
	scripts/lab.sh kubernetes $(GOTEST) -race -timeout 20m -parallel 3 -tags lab -run '$(or $(RUN),Kubernetes)' ./e2e/allocators

test-node: node_modules/.package-lock.json ## the Node client's tests
	CGO_ENABLED=0 go build -o .cache/client-bin/ ./cmd/...
	PATH="$$PWD/.cache/client-bin:$$PATH" node --test --test-concurrency=1 --test-reporter=spec clients/node/test/*.test.js

test-python: ## the Python client's and the pytest plugin's tests, on the installed wheel
	CGO_ENABLED=0 go build -o .cache/client-bin/ ./cmd/...
	PATH="$$PWD/.cache/client-bin:$$PATH" scripts/test-python.sh -k '$(RUN)'

# The output goes through a file, because node.exe cannot use a Unix pipe.
test-node-windows: ## the same on Node for Windows, under Wine
	NEEDS_NODE=1 scripts/wine.sh sh -c 'wine node --test --test-concurrency=1 --test-reporter=spec "$$@" >.cache/node.out 2>&1 </dev/null; s=$$?; cat .cache/node.out; exit $$s' \
		sh clients/node/test/broker.test.js clients/node/test/connect.test.js

test-python-windows: ## the portable ones on Python for Windows, under Wine (make test leaves this out)
	scripts/wine.sh scripts/test-python.sh -k '$(RUN)'

test-wine: ## the Windows programs and their tests, under Wine
	scripts/wine.sh env GOOS=windows GOARCH=amd64 $(GOTEST) -timeout 15m -run '$(RUN)' -parallel 4 \
		-tags wine -ldflags '-s -w -checklinkname=0' -exec wine ./e2e/conformance ./e2e/portable ./e2e/windows ./internal/desktop ./internal/system/home ./internal/system/peer

test-limits: ## each stated limit, under a memory cap that the race detector would not fit
	CGO_ENABLED=0 $(GOTEST) -run '$(RUN)' ./e2e/limits

soak: deps ## a million simulated histories, the planted bugs, fuzzing, and ten minutes of killing
	go test ./internal/testing/sim -run Seeds -v -timeout 0 -seeds 1000000
	go run ./scripts/planted
	go test ./internal/server -run '^$$' -fuzz Lines -fuzztime 1m -fuzzminimizetime 20x
	go test ./internal/server -run '^$$' -fuzz Bodies -fuzztime 1m -fuzzminimizetime 20x
	go test ./e2e/soak -v -count 1 -timeout 20m -duration 10m -runs 1000

quick: PKG = ./client/... ./internal/... ./offstagetest ./protocol ./scripts/... ./e2e/conformance ./e2e/portable
quick: ## in under a minute: the in-process tests, and the protocol and commands on real desktops
	@scripts/packages.sh demo
	go test -short -count 1 -run '$(RUN)' $(PKG)

lint: node_modules/.package-lock.json ## eslint, tsc, ruff, mypy and go vet; golangci-lint, which vets too, for each system
	npx eslint
	npx tsc
	scripts/python-tools.sh ruff check
	scripts/python-tools.sh ruff format --diff --quiet clients/python
	@set -e; cd clients/python; for system in linux win32; do \
		echo "mypy: $$system"; \
		nice -n 19 ../../scripts/python-tools.sh python -m mypy --cache-dir ../../.cache/mypy-$$system --platform $$system; \
	done
	CGO_ENABLED=0 nice -n 19 go vet $(PKG)
	@set -e; for system in $(SYSTEMS); do \
		echo "lint: $$system"; \
		CGO_ENABLED=0 GOOS=$${system%/*} GOARCH=$${system#*/} GOGC=300 GOMEMLIMIT=4GiB nice -n 19 scripts/golangci-lint.sh run $(PKG); \
	done

bench: deps build ## measure offstage beside what it replaces
	go run ./bench -bin bin '$(RUN)'

clean: ## remove what was built or fetched
	rm -rf bin dist .cache

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
