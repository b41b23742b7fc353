#!/usr/bin/env bash
# Takes a target, builds the command for it, and packs that into target/packages as cargo-binstall expects.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$1
version=$(cargo pkgid --package cargo-kdump | sed 's/.*[#@]//')
name=cargo-kdump-$target-v$version
program=cargo-kdump
[[ $target != *-windows-* ]] || program+=.exe

cargo build --locked --release --package cargo-kdump --target "$target"
mkdir -p "target/packages/$name"
cp "target/$target/release/$program" README.md LICENSE-APACHE LICENSE-MIT "target/packages/$name"
tar -C target/packages -czf "target/packages/$name.tgz" "$name"
echo "target/packages/$name.tgz"
