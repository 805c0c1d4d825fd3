#!/bin/sh
# Builds the functions for arm64 into target/lambda-arm64.
set -eu
cd "$(dirname "$0")/.."
target=aarch64-unknown-linux-gnu
build="cargo-lambda lambda build --release --locked --arm64 --lambda-dir target/lambda-arm64"

if [ -d "$(rustc --print target-libdir --target $target)" ]; then
  exec $build
fi
if ! command -v micromamba >/dev/null; then
  echo "Rust has no library for arm64 here. Run: rustup target add $target" >&2
  exit 1
fi
# For a machine that rustup cannot add to. conda-forge's newest Rust is one patch release behind our least.
[ -x .tools/arm64/bin/rustc ] ||
  micromamba create --yes --quiet --prefix "$PWD/.tools/arm64" --channel conda-forge rust=1.94.0 rust-std-$target=1.94.0
# cargo-lambda does not pass --ignore-rust-version on, so the cargo that it calls adds it.
cat >.tools/arm64/lenient-cargo <<'END'
#!/bin/sh
[ "$1" = build ] && exec cargo "$@" --ignore-rust-version
exec cargo "$@"
END
chmod +x .tools/arm64/lenient-cargo
PATH="$PWD/.tools/arm64/bin:$PATH" CARGO="$PWD/.tools/arm64/lenient-cargo" exec $build
