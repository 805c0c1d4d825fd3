#!/bin/sh
# The decision, and a program that only reads events, must build without an SDK or a runtime.
# shared/core/clippy.toml keeps files and clocks out of the decision.
set -eu
for crate in typestamp-core typestamp-event typestamp-infer; do
    tree=$(cargo tree --locked --package "$crate" --edges normal --prefix none)
    if echo "$tree" | grep -E '^(aws|tokio|lambda|hyper|futures)'; then
        echo "$crate must not depend on the crates above" >&2
        exit 1
    fi
done
