VERSION ?= $(shell scripts/version.sh)
LDFLAGS := -s -w -X github.com/offstage-dev/offstage/internal/version.stamp=$(VERSION)
WINDOWLESS = $(if $(filter windows,$(or $(GOOS),$(shell go env GOOS))),-ldflags './cmd/offstaged=$(LDFLAGS) -H windowsgui')

# All code is vetted and linted for each of these.
SYSTEMS := linux/amd64 windows/amd64 darwin/arm64

# What `make test` runs, in this order. A new suite is a target, and a word here.
SUITES := test-go test-limits test-node test-wine test-node-windows test-docker test-kubernetes

# Narrow a run: make quick PKG=./e2e RUN=Scrub, or make bench RUN=idle.
PKG ?= ./...
RUN ?=

.PHONY: build dist demo deps test suites $(SUITES) soak quick lint bench clean help

# The checks compile every dependency four times over, which without the optimiser takes half as long. Go's own code and ours keep it.
lint $(SUITES): export GOFLAGS += -trimpath -buildvcs=false '-gcflags=all=-N -l -dwarf=false' \
	-gcflags=std=-dwarf=false -gcflags=github.com/offstage-dev/...=-dwarf=false
# Lint vets. No result is cached, since go test would not notice that a missing part has been installed.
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

node_modules/.package-lock.json: package-lock.json
	@scripts/packages.sh node
	npm ci --no-audit --no-fund

# The suites run one at a time, and lint takes the processor time that they leave.
test: node_modules/.package-lock.json ## install what is missing, lint, and run every test
	@$(MAKE) --no-print-directory -j 2 lint suites

suites:
	@$(MAKE) --no-print-directory -j 1 deps $(SUITES)

test-go: ## the Go tests, with the race detector
	$(GOTEST) -race -timeout 15m -run '$(RUN)' $(PKG)

test-docker: ## the docker allocator, on a real engine in a throwaway lab (needs root)
	@go mod download
	scripts/lab.sh docker $(GOTEST) -race -tags lab -run '$(or $(RUN),Docker)' ./e2e/allocators

test-kubernetes: node_modules/.package-lock.json ## the kubernetes allocator and deploy/, on a real cluster in a throwaway lab (needs root)
	@go mod download
	scripts/lab.sh kubernetes $(GOTEST) -race -timeout 20m -parallel 3 -tags lab -run '$(or $(RUN),Kubernetes)' ./e2e/allocators

test-node: node_modules/.package-lock.json ## the Node client's tests
	CGO_ENABLED=0 go build -o .cache/node-bin/ ./cmd/...
	PATH="$$PWD/.cache/node-bin:$$PATH" node --test --test-concurrency=1 --test-reporter=spec clients/node/test/*.test.js

# Its output goes by way of a file, since node.exe cannot use a Unix pipe.
test-node-windows: ## the same on Node for Windows, under Wine
	NEEDS_NODE=1 scripts/wine.sh sh -c 'wine node --test --test-concurrency=1 --test-reporter=spec "$$@" >.cache/node.out 2>&1 </dev/null; s=$$?; cat .cache/node.out; exit $$s' \
		sh clients/node/test/broker.test.js clients/node/test/connect.test.js

test-wine: ## the Windows programs and their tests, under Wine
	scripts/wine.sh env GOOS=windows GOARCH=amd64 $(GOTEST) -timeout 15m -run '$(RUN)' -parallel 4 \
		-tags wine -ldflags '-s -w -checklinkname=0' -exec wine ./e2e/conformance ./e2e/portable ./e2e/windows ./internal/desktop ./internal/home

test-limits: ## each stated limit, under a memory cap that the race detector would not fit
	CGO_ENABLED=0 $(GOTEST) -run '$(RUN)' ./e2e/limits

soak: deps ## a million simulated histories, the planted bugs, fuzzing, and ten minutes of killing
	go test ./internal/sim -run Seeds -v -timeout 0 -seeds 1000000
	go run ./scripts/planted
	go test ./internal/server -run '^$$' -fuzz Lines -fuzztime 1m -fuzzminimizetime 20x
	go test ./internal/server -run '^$$' -fuzz Bodies -fuzztime 1m -fuzzminimizetime 20x
	go test ./e2e/soak -v -count 1 -timeout 20m -duration 10m -runs 1000

quick: ## the Go tests without the race detector and the slowest few
	@scripts/packages.sh demo
	go test -short -count 1 -run '$(RUN)' $(PKG)

lint: node_modules/.package-lock.json ## eslint, tsc and go vet; golangci-lint, which vets too, for each system
	npx eslint
	npx tsc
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
