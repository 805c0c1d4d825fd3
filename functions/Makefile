# `sam build` runs this file, once for each function of template.yaml.

CARGO ?= cargo
# Not target/lambda, whose binaries may be running, and must stay runnable on this machine.
BOOTSTRAPS ?= target/sam
# The command that checks the rules. Unless one is given, it is built, as for `make demo`.
TYPESTAMP ?=
ROOT := $(shell cd "$$(dirname "$(strip $(MAKEFILE_LIST))")/.." && pwd)

# SAM does not tell make the architecture. The template does, through WorkingDirectory:
# make starts in the workspace's root for x86_64, and in SAM's copy of this folder for arm64.
ARCHITECTURE := $(if $(wildcard Cargo.toml),--x86-64,--arm64)

.PHONY: check bootstraps build-Processor build-Backfill build-ExampleHandler

check:
ifeq ($(TYPESTAMP),)
	cd "$(ROOT)" && $(CARGO) build --workspace --locked && "$${CARGO_TARGET_DIR:-target}/debug/typestamp" check >&2
else
	cd "$(ROOT)" && "$(TYPESTAMP)" check >&2
endif

# All at once and in place, so that every function shares one set of features and one target folder.
bootstraps: check
	cd "$(ROOT)" && $(CARGO) lambda build --release --locked $(ARCHITECTURE) --lambda-dir $(BOOTSTRAPS)

build-Processor: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/processor/bootstrap" "$(ROOT)/typestamp.toml" "$(ARTIFACTS_DIR)"

build-Backfill: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/backfill/bootstrap" "$(ROOT)/typestamp.toml" "$(ARTIFACTS_DIR)"

build-ExampleHandler: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/example-handler/bootstrap" "$(ARTIFACTS_DIR)"
