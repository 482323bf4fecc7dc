SHELL := bash
MANIFEST ?=
ARGS ?=
# The reference Jolteon's `node`, or its folder; see docs/performance.md.
REFERENCE ?=
TOOLS := $(CURDIR)/.tools
WEB := crates/harness/report/web
BINARY := $(or $(CARGO_TARGET_DIR),target)/release/quorumbench
WITH_TOOLS := PYTHONDONTWRITEBYTECODE=1 PATH="$(TOOLS)/test/bin:$(TOOLS)/engines:$(abspath $(or $(CARGO_TARGET_DIR),target))/debug:$$PATH"
BUILD_UNLESS_INSTALLED := $(if $(shell command -v quorumbench),,build)
WITH_BINARY := PATH="$$PATH:$(abspath $(dir $(BINARY)))"
# Only a description of several clusters needs the binary to install.
BUILD_FOR_CLOUD := $(if $(CLOUD)$(wildcard terraform/platform.json),$(BUILD_UNLESS_INSTALLED))
export REGISTRY ?= localhost
export TAG ?= $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
export NAMESPACE ?= quorumbench
export ENGINES ?= cometbft
# Where other people's engines are installed. Whoever has Rust has this on PATH.
BIN ?= $(or $(CARGO_HOME),$(HOME)/.cargo)/bin
COMMONWARE := --locked --manifest-path engines/commonware/Cargo.toml

.PHONY: help build run test test-safety test-crates lint test-dashboards test-findings test-engines test-commonware test-terraform test-testbed test-schedules test-cluster test-netem bench bench-reference bench-crypto bench-engines findings published validate-sim validate-tcp bench-sim dist generate images push \
  cometbft commonware login kind-load install uninstall dashboard cloud-up cloud-down
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build the binary
	@command -v cargo >/dev/null || { echo "Install Rust 1.89 or later (rustup) and a C compiler." >&2; exit 1; }
	cargo build --release --locked

run: build ## Run the quick start, or MANIFEST=file ARGS='--set ...'
	$(if $(MANIFEST)$(ARGS),"$(BINARY)" run "$(or $(MANIFEST),experiments/quick-start.yaml)" $(ARGS),tools/quick-start.sh "$(BINARY)")

cometbft: ## Install the stock CometBFT into BIN (needs Go)
	tools/cometbft.sh "$(BIN)"

commonware: ## Install our validator on commonware into BIN (needs Rust 1.95)
	cargo build --release $(COMMONWARE)
	install -D "$(or $(CARGO_TARGET_DIR),engines/commonware/target)/release/quorumbench-commonware" "$(BIN)/quorumbench-commonware"

# The safety suite and the linters keep the cores busy, and the other tests mostly wait, so the two run side by side.
test: .tools/test/installed ## Run the linters and every test that needs no cluster
	cargo build --workspace --all-targets --locked
	nice -n 19 $(MAKE) --keep-going test-safety lint >.tools/background.log 2>&1 & \
	  $(MAKE) --keep-going test-dashboards test-findings test-terraform test-testbed test-crates test-engines; foreground=$$?; \
	  wait $$!; background=$$?; cat .tools/background.log; ((foreground + background == 0))

test-safety: ## Run the safety suite
	cargo test --workspace --locked --lib suite::

test-crates: .tools/test/installed ## Run the other Rust tests
	$(WITH_TOOLS) cargo test --workspace --locked -- --skip suite::

lint: .tools/test/installed ## Check formatting and lints
	cargo fmt --check
	cargo fmt --check --manifest-path engines/commonware/Cargo.toml
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	$(WITH_TOOLS) shellcheck --external-sources .ci/run {tools,images,charts,charts/upstream,monitoring}/*.sh \
	  tests/cluster/{.,node,guest}/*.sh terraform/{.,tests,modules/node-group}/*.sh
	$(WITH_TOOLS) ruff format --check dashboards examples tests tools
	$(WITH_TOOLS) ruff check dashboards examples tests tools
	$(WITH_TOOLS) mypy --strict --cache-dir .tools/mypy-cache dashboards examples tools
	cd $(WEB) && $(WITH_TOOLS) biome ci --error-on-warnings
	$(WITH_TOOLS) CONDA_PREFIX="$(TOOLS)/test" tsc --project $(WEB)
	for values in charts/*/ci/*.yaml; do \
	  $(WITH_TOOLS) helm lint --quiet --strict "$${values%/ci/*}" --values "$$values" || exit; \
	done

test-dashboards: .tools/test/installed .tools/test/bin/promtool ## Have a real Prometheus scrape an experiment, and ask it every dashboard's queries
	cargo build --workspace --all-targets --locked
	$(WITH_TOOLS) pytest tests/dashboards

test-findings: .tools/test/installed ## Check docs/findings.md and docs/published.md against their stored results
	cargo build --workspace --all-targets --locked
	$(WITH_TOOLS) pytest tests/findings

test-engines: .tools/test/installed ## Run CometBFT and the example engine, and show that `conform` catches broken validators
	cargo build --workspace --all-targets --locked
	tools/cometbft.sh "$(TOOLS)/engines"
	$(WITH_TOOLS) pytest tests/engines -m 'not commonware'

test-commonware: .tools/test/installed ## Lint, test and run the validator on commonware; `make test` leaves it out for its long build
	cargo build --workspace --all-targets --locked
	$(MAKE) commonware BIN="$(TOOLS)/engines"
	cargo clippy --all-targets $(COMMONWARE) -- -D warnings
	cargo test $(COMMONWARE)
	$(WITH_TOOLS) pytest tests/engines -m commonware

test-terraform: .tools/terraform/installed ## Check the Terraform against the AWS provider, without an account
	terraform/test.sh "$(TOOLS)/terraform"

test-testbed: .tools/test/installed .tools/terraform/installed ## Take `make cloud-up` and `make cloud-down` through a stand-in for AWS
	cargo build --workspace --all-targets --locked
	$(WITH_TOOLS) pytest tests/testbed

test-schedules: ## Run SCHEDULES=100000 seeded schedules of the safety suite over all protocols, on every core
	SCHEDULES=$(or $(SCHEDULES),100000) cargo test --release --locked --package quorumbench-consensus --lib no_random_schedule -- --nocapture

test-cluster: .tools/cluster/installed .tools/terraform/installed ## Test on two real, confined Kubernetes clusters (needs root; ARGS go to pytest)
	cargo build --workspace --all-targets --locked
	tests/cluster/run.sh $(ARGS)

test-netem: .tools/cluster/installed ## Test Chaos Mesh's delay and loss on a second node, in qemu (needs root; ARGS go to pytest)
	cargo build --workspace --all-targets --locked
	tests/cluster/run.sh netem $(ARGS)

bench: build bench-crypto ## Measure the figures in docs/performance.md (about 35 minutes, and 25 more with REFERENCE; ARGS go to each run of ours alone)
	python3 tools/bench_generator.py "$(BINARY)"
	for manifest in experiments/bench/*.yaml; do "$(BINARY)" run "$$manifest" $(ARGS) || exit; done
	$(if $(REFERENCE),$(MAKE) bench-reference ARGS=,@echo "Not compared with the reference Jolteon; give its binary as REFERENCE=PATH.")

bench-reference: build ## Run our validator and the reference Jolteon, REFERENCE=PATH, in turn (about 25 minutes; ARGS=--help lists the options)
	$(if $(REFERENCE),,$(error Give the reference's `node` as REFERENCE=PATH; docs/performance.md says how it is built))
	PYTHONDONTWRITEBYTECODE=1 python3 tools/bench_reference.py "$(BINARY)" "$(REFERENCE)" $(ARGS)

bench-crypto: ## Time our certificate operations beside the bare library calls and commonware's (two minutes after the build)
	cargo bench --locked --package quorumbench-crypto --features commonware --bench bare --bench commonware

bench-engines: build ## Measure the figures in docs/engines.md, after `make cometbft commonware` (about 30 minutes; ARGS name studies)
	python3 tools/bench_engines.py "$(BINARY)" $(ARGS)

findings: build .tools/test/installed ## Rewrite docs/findings.md and its plots from stored results; AGAIN=missing, all or 'loss flood' first runs studies
	$(WITH_TOOLS) python tools/findings/main.py "$(BINARY)" $(AGAIN)

published: build .tools/test/installed ## Simulate published cloud runs, print every row and rewrite docs/published.md; ROWS='steady tusk' only prints those
	$(WITH_TOOLS) python tools/findings/published.py "$(BINARY)" $(ROWS) $(ARGS)

validate-sim: build ## Compare the simulator with local runs, for docs/simulator.md and the reports (about 15 minutes)
	python3 tools/validate_sim.py "$(BINARY)" local

validate-tcp: build ## Compare the simulator's TCP with this kernel's, for docs/simulator.md (about 12 minutes)
	python3 tools/validate_sim.py "$(BINARY)" tcp

bench-sim: build ## Time the simulator on one core, in turn with OTHER=another/quorumbench if that is given (about 4 minutes)
	python3 tools/bench_sim.py "$(BINARY)" $(OTHER)

dist: build ## Pack the binary, the manifests, the dashboards and the manual into dist/
	tools/dist.sh "$(BINARY)"

generate: .tools/test/installed ## Rewrite the CRD, the manifest's reference and the dashboards' JSON
	$(WITH_TOOLS) tools/generate.sh

images: ## Build the images of the validator, the runner and ENGINES as REGISTRY/quorumbench-*:TAG; PLATFORMS=linux/amd64,linux/arm64 builds both
	images/images.sh build

login: ## Sign the image builder in to REGISTRY as USERNAME, with the password from standard input
	images/images.sh login

push: images ## Build and push them
	images/images.sh push

kind-load: images ## Build them, and load them into the kind cluster
	images/images.sh kind

install: $(BUILD_FOR_CLOUD) ## Install the platform, Argo Workflows, Chaos Mesh, Prometheus and Grafana on the current context, or on CLOUD=platform.json
	$(WITH_BINARY) charts/install.sh install

uninstall: $(BUILD_FOR_CLOUD) ## Remove what `make install` installed, and keep the results
	$(WITH_BINARY) charts/install.sh uninstall

dashboard: ## Forward the current context's Grafana to this machine, and open it
	monitoring/open.sh

cloud-up: $(BUILD_UNLESS_INSTALLED) ## Make the AWS testbed and install on it: TESTBED=jumbo ALLOW=your.address/32
	$(WITH_BINARY) quorumbench cloud up

cloud-down: $(BUILD_UNLESS_INSTALLED) ## Download the testbed's results, and destroy it
	$(WITH_BINARY) quorumbench cloud down

.tools/test/bin/promtool: | .tools/test/installed
	tools/promtool.sh $@

.tools/%/installed: tools/%.txt
	tools/install.sh $< "$(TOOLS)/$*"
