# `sam build` runs this file, once for each function of template.yaml.

CARGO ?= cargo
# Not target/lambda, whose binaries may be running, and must stay runnable on this machine.
BOOTSTRAPS ?= target/sam
ROOT := $(shell cd "$$(dirname "$(strip $(MAKEFILE_LIST))")/.." && pwd)

# SAM does not tell make the architecture. The template does, through WorkingDirectory:
# make starts in the workspace's root for x86_64, and in SAM's copy of this folder for arm64.
ARCHITECTURE := $(if $(wildcard Cargo.toml),--x86-64,--arm64)

.PHONY: bootstraps build-Processor build-Backfill build-ExampleHandler

# All at once and in place, so that every function shares one set of features and one target folder.
bootstraps:
	cd "$(ROOT)" && $(CARGO) lambda build --release --locked $(ARCHITECTURE) --lambda-dir $(BOOTSTRAPS)

build-Processor: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/processor/bootstrap" "$(ROOT)/typestamp.toml" "$(ARTIFACTS_DIR)"

build-Backfill: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/backfill/bootstrap" "$(ROOT)/typestamp.toml" "$(ARTIFACTS_DIR)"

build-ExampleHandler: bootstraps
	cp "$(ROOT)/$(BOOTSTRAPS)/example-handler/bootstrap" "$(ARTIFACTS_DIR)"
