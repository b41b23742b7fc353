#!/usr/bin/env bash
# Checks that the crates can be published, that docs.rs would build them, and that no public item of a release is broken.
# Takes that release's commit or tag. It uploads nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

released=${1:?name the commit or tag of the last release}
step() { printf '\n== %s\n' "$*"; }

step "The documentation, as docs.rs builds it"
DOCS_RS=1 RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --package kdump-cache --package kdump-build --features nvrtc

step "The public items, against $released"
checker=$TOOLS/cargo-semver-checks
[[ -d $checker ]] || cargo install --locked --debug --root "$checker" cargo-semver-checks
# Before 1.0 any release may break by Cargo's rules. This holds it to those of a minor one.
PATH=$checker/bin:$PATH cargo semver-checks --package kdump-cache --package kdump-build --default-features \
  --baseline-rev "$released" --release-type minor

step "Publishing, without the upload"
cargo publish --locked --workspace --dry-run --registry crates-io

scripts/install-check.sh
