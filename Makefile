# Every target sets itself up, keeps its tools in .tools/, and talks to this machine only.

OFFLINE := . scripts/env.sh &&
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/lambda/bin:$(PATH)

# ministack needs cbor2 for the CloudWatch calls of Terraform.
packages.aws := ministack==1.5.33 aws-sam-translator==1.115.0 pynamodb==6.1.0 cbor2
packages.lambda := cargo-lambda==1.9.2
packages.sam := aws-sam-cli==1.170.0
packages.lint := ruff mypy boto3-stubs[s3]==1.45.8
packages.node := electrodb@3.9.3 dynamodb-toolbox@2.10.6 dynamodb-onetable@2.7.7 @aws-sdk/client-dynamodb@3.1186.0 \
	@aws-sdk/lib-dynamodb@3.1186.0 esbuild@0.28.2 eslint@10.17.0 typescript@5.9.3 typescript-eslint@8.77.0 \
	@aws-sdk/client-s3@3.1186.0 @types/aws-lambda@8.10.165 @types/node@20.19.0 \
	aws-cdk@2.1149.0 aws-cdk-lib@2.278.0 constructs@10.8.1
packages.wheel := maturin==1.17.3 wheel
packages.terraform := opentofu terraform-provider-aws=6.46.0 actionlint
# A Rust of its own, since not every installation can add a target.
packages.wasm := rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0 binaryen
WASM_CARGO := RUSTC=$(TOOLS)/wasm/bin/rustc $(TOOLS)/wasm/bin/cargo
WASM_FLAGS := --locked --target wasm32-unknown-unknown --target-dir target/wasm --manifest-path bindings/Cargo.toml -p typestamp-wasm
# What a release is built for. Zig links each of them on any machine.
ALL_TARGETS := x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-apple-darwin aarch64-apple-darwin
TARGETS ?= $(ALL_TARGETS)
# conda-forge has all their libraries for this version. It is one patch below what the AWS SDK names.
packages.cross := rust=1.94.0 $(ALL_TARGETS:%=rust-std-%=1.94.0)
packages.zig := cargo-zigbuild==0.24.1 ziglang==0.17.1
CROSS := PATH="$(TOOLS)/cross/bin:$(TOOLS)/zig/bin:$$PATH" MACOSX_DEPLOYMENT_TARGET=13.0
PYTHON_LIBRARY := build --quiet --release --locked --manifest-path bindings/python/Cargo.toml --out dist
export NODE_PATH := $(TOOLS)/node/node_modules

.PHONY: demo test lint e2e e2e-dist test-arm64 bench bench-scale bench-sizing simulate fuzz build \
	functions functions-x86_64 functions-arm64 dist windows pack test-dist watch tools \
	packages node-library test-packages bench-packages

demo: build
	@$(OFFLINE) target/debug/typestamp demo

# With --workspace, every target shares one build of the AWS SDK.
build:
	cargo build --workspace --locked

# Some tests run an example as a program, and `cargo test` builds none that has tests of its own.
test: build .tools/aws/ready
	cargo build --workspace --locked --examples
	$(OFFLINE) cargo test --workspace --locked

lint: .tools/lint/ready .tools/node/ready .tools/wasm/ready
	cargo fmt --all --check
	scripts/check-pure-crates.sh
	python3 scripts/check_imports.py
	$(WASM_CARGO) check $(WASM_FLAGS)
	cargo fmt --all --check --manifest-path bindings/Cargo.toml
	cargo clippy --workspace --locked --manifest-path bindings/Cargo.toml --target-dir target/bindings -- -D warnings
	cargo clippy --workspace --all-targets --locked -- -D warnings
	node_modules/.bin/eslint --config scripts/eslint.config.cjs --max-warnings 0 .
	node_modules/.bin/tsc --project cdk --noEmit
	node_modules/.bin/tsc --project packaging/npm --noEmit
	node_modules/.bin/tsc --project bindings/node --noEmit
	.tools/lint/bin/ruff check .
	.tools/lint/bin/ruff format --check .
	.tools/lint/bin/mypy --strict --ignore-missing-imports tests/bench
	.tools/lint/bin/mypy --strict --ignore-missing-imports tests/e2e
	.tools/lint/bin/mypy --strict scripts examples/consumers
	.tools/lint/bin/mypy --strict examples/subscribers
	.tools/lint/bin/mypy --strict --ignore-missing-imports bindings/python/typestamp
	.tools/lint/bin/mypy --strict tests/packages/run.py tests/packages/smoke.py
	.tools/lint/bin/mypy --strict packaging/*.py
	.tools/lint/bin/mypy --strict --ignore-missing-imports examples/tutorial
	python3 scripts/check_versions.py

# The two libraries, for this machine.
packages: node-library .tools/wheel/ready
	.tools/wheel/bin/maturin $(PYTHON_LIBRARY) --target-dir target/bindings

node-library: .tools/node/ready .tools/wasm/ready
	$(WASM_CARGO) build $(WASM_FLAGS) --profile wasm
	python3 -B packaging/node_library.py --wasm target/wasm/wasm32-unknown-unknown/wasm/typestamp_wasm.wasm --out dist

test-packages: build packages .tools/lint/ready
	$(OFFLINE) python3 -B tests/packages/run.py

SEEDS ?= 100000
simulate:
	SEEDS=$(SEEDS) cargo test --workspace --locked --test simulation \
		--config profile.dev.package.typestamp-core.opt-level=2 --config profile.dev.package.typestamp-engine.opt-level=2 \
		--config profile.dev.package.typestamp-tests.opt-level=2 \
		-- --nocapture

FUZZ_SECONDS ?= 600
fuzz:
	cargo install --locked --debug --root .tools/fuzz cargo-fuzz
	mkdir -p target/fuzz/corpus
	.tools/fuzz/bin/cargo-fuzz run --fuzz-dir tests/fuzz --target-dir target/fuzz --sanitizer none scanner \
		target/fuzz/corpus tests/fuzz/seeds -- -max_total_time=$(FUZZ_SECONDS)

functions: .tools/lambda/ready
	cargo lambda build --release --locked

# Without a flag, cargo-lambda builds for this machine's architecture.
functions-x86_64: .tools/lambda/ready
	cargo lambda build --release --locked --x86-64 --lambda-dir target/lambda-x86_64

# cargo-lambda has rustup add the library for arm64.
functions-arm64: .tools/lambda/ready
	cargo lambda build --release --locked --arm64 --lambda-dir target/lambda-arm64

WRITES ?= off
ROUTES ?= off
watch: .tools/lambda/ready
	$(OFFLINE) cargo lambda watch --bin processor --invoke-address 127.0.0.1 --env-file scripts/local.env \
		--env-var TYPESTAMP_WRITES=$(WRITES),TYPESTAMP_ROUTES=$(ROUTES)

# Every package, into dist/. `make dist TARGETS=aarch64-apple-darwin` spares the other platforms.
dist:
	rm -rf dist target/commands
	$(MAKE) functions-x86_64 functions-arm64 node-library $(TARGETS:%=platform-%)
	$(MAKE) pack

# The command and the Python library for one Rust target. Apple's SDK may not be copied, so two stubs stand in for it.
# maturin has a linker script of its own, so in one folder each build would outdate the other.
platform-%: .tools/cross/ready .tools/zig/ready .tools/wheel/ready
	$(CROSS) cargo-zigbuild rustc --release --locked --ignore-rust-version -p typestamp-cli --target-dir target/cross --target $*$(if $(findstring linux,$*),.2.28) \
		-- $(if $(findstring apple,$*),-L framework=$(CURDIR)/packaging/apple)
	mkdir -p target/commands/$*
	cp target/cross/$*/release/typestamp target/commands/$*
	$(CROSS) .tools/wheel/bin/maturin $(PYTHON_LIBRARY) --ignore-rust-version --zig --target-dir target/cross-python --target $*

# The same on Windows itself, with its own Rust and maturin.
windows:
	cargo build --release --locked -p typestamp-cli
	mkdir -p target/commands/x86_64-pc-windows-msvc
	cp target/release/typestamp.exe target/commands/x86_64-pc-windows-msvc
	maturin $(PYTHON_LIBRARY)

pack: .tools/node/ready .tools/wheel/ready
	python3 -B packaging/command.py --commands target/commands --x86_64 target/lambda-x86_64 --arm64 target/lambda-arm64 --out dist

# Installs this platform's packages from dist/, and runs them.
PYTHON ?= python3
test-dist:
	$(OFFLINE) $(PYTHON) -B tests/packages/smoke.py dist

e2e: build functions packages .tools/aws/ready .tools/sam/ready .tools/node/ready .tools/lint/ready .tools/terraform/ready
	$(OFFLINE) .tools/aws/bin/python -B tests/e2e/run.py

e2e-dist: dist test-dist .tools/aws/ready .tools/sam/ready .tools/terraform/ready
	.tools/terraform/bin/actionlint
	$(OFFLINE) .tools/aws/bin/python -B tests/e2e/run.py --release dist

test-arm64: build functions-arm64 .tools/aws/ready
	cargo build --workspace --locked --examples
	$(OFFLINE) TEST_PROCESSOR=$(CURDIR)/scripts/bin/processor-arm64 cargo test --workspace --locked --test function

bench: functions bench-packages
	$(OFFLINE) python3 -B tests/bench/run.py

bench-packages: packages
	$(OFFLINE) python3 -B tests/packages/run.py --bench

bench-sizing: functions
	$(OFFLINE) python3 -B tests/bench/sizing.py

bench-scale: functions
	cargo build --release --locked -p typestamp-cli
	$(OFFLINE) python3 -B tests/bench/scale.py
	$(OFFLINE) python3 -B tests/bench/seed.py
	$(OFFLINE) python3 -B tests/bench/live.py

tools: .tools/lambda/ready .tools/sam/ready

# Each follows this file, so that a new package or version is installed.
.tools/node/ready: Makefile
	mkdir -p .tools/node
	npm install --silent --no-audit --no-fund --save-exact --prefix .tools/node $(packages.node)
	ln -sfn .tools/node/node_modules node_modules
	touch $@

.tools/terraform/ready .tools/wasm/ready .tools/cross/ready: .tools/%/ready: Makefile
	micromamba create --yes --quiet --prefix $(TOOLS)/$* --channel conda-forge $(packages.$*)
	touch $@

.tools/%/ready: Makefile
	python3 -m venv .tools/$*
	.tools/$*/bin/pip install --quiet $(foreach package,$(packages.$*),'$(package)')
	touch $@
