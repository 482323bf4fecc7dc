MANIFEST ?= experiments/quick-start.yaml
ARGS ?=
TOOLS := $(CURDIR)/.tools
BINARY := $(or $(CARGO_TARGET_DIR),target)/release/quorumbench
WITH_TOOLS := PATH="$(TOOLS)/test/bin:$$PATH"

.PHONY: help build run test lint bench dist generate
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' Makefile

build: ## Build the binary
	@command -v cargo >/dev/null || { echo "Install Rust 1.89 or later (rustup) and a C compiler." >&2; exit 1; }
	cargo build --release --locked

run: build ## Run the quick start, or MANIFEST=file ARGS='--set ...'
	"$(BINARY)" run "$(MANIFEST)" $(ARGS)

test: lint ## Run the linters and every test that needs no cluster
	$(WITH_TOOLS) cargo test --workspace --locked

lint: .tools/test/installed ## Check formatting and lints
	cargo fmt --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(WITH_TOOLS) shellcheck .ci/run tools/*.sh

bench: build ## Measure the figures in docs/performance.md (about 10 minutes)
	for manifest in experiments/bench/*.yaml; do "$(BINARY)" run "$$manifest" $(ARGS) || exit; done

dist: build ## Pack the binary, the manifests and the manual into dist/
	tools/dist.sh "$(BINARY)"

generate: ## Rewrite the files that are derived from the Rust types
	tools/generate.sh

.tools/%/installed: tools/%.txt
	tools/install.sh $< "$(TOOLS)/$*"
