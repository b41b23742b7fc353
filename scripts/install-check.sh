#!/usr/bin/env bash
# Installs the command as a stranger would, from the packaged crates and from a git URL, and uses it in a new project.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_cuda
cargo fetch --locked

repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/kdump-install-check-*' EXIT
export KDUMP_CACHE_DIR=$scratch/cache KDUMP_COMPILER=clang CUDA_HOME=none CARGO_INCREMENTAL=0
unset NVCC KDUMP_CACHE KDUMP_REMOTE CARGO_TARGET_DIR
# A build that wanted LLVM's development package would be sent here for it, and fail.
mkdir -p "$scratch/no-llvm/bin"
for name in llvm-config "llvm-config-$LLVM"; do ln -s /bin/false "$scratch/no-llvm/bin/$name"; done
export LLVM_SYS_221_PREFIX=$scratch/no-llvm PATH=$scratch/no-llvm/bin:$PATH

step() { printf '\n== %s\n' "$*"; }

# Unoptimized, and with the dependencies that the tests compile anyway.
install() {
  cargo install --quiet --locked --debug --root "$scratch/$1" --target-dir "$repository/target" "${@:2}" \
    --config 'profile.dev.debug="line-tables-only"' --config 'profile.dev.package."*".debug=false' \
    --config profile.dev.package.blake3.opt-level=2 \
    --config profile.dev.package.kdump-build.opt-level=0 --config profile.dev.package.kdump-cache.opt-level=0
}

# Takes the installation's name, and what the manifest must say of the dependency.
use_in_new_project() (
  PATH=$scratch/$1/bin:$PATH
  export CARGO_TARGET_DIR=$scratch/target
  cargo new --quiet --vcs none "$scratch/$1-user"
  cd "$scratch/$1-user"
  cargo kdump init
  grep -F "kdump-build = $2" Cargo.toml
  awk '/^```/ { inside = 0 } inside { print } /^```rust$/ { inside = 1 }' "$repository/README.md" >build.rs
  grep -F 'include!' "$repository/README.md" >src/main.rs
  echo 'fn main() { print!("{SAXPY}") }' >>src/main.rs
  cargo kdump build
  cargo kdump list | grep saxpy
  cargo kdump show saxpy >shown.ptx
  cargo run --quiet | cmp - shown.ptx
  grep fma.rn.f32 shown.ptx
  # The stand-in starts the installed command.
  for _ in first again; do CUDA_HOME=$CUDA cargo kdump exec -- nvcc -arch=sm_80 --ptx kernels/saxpy.cu -o called.ptx; done
  grep fma.rn.f32 called.ptx
  cargo kdump list --toolchain nvcc | grep -w hit
  cargo kdump clean
  [[ -z $(cargo kdump list) ]]
)

step "From a git URL"
# Cargo takes the files of a git checkout never to change, and would reuse the libraries of an earlier check.
cargo clean --quiet --target-dir target --package kdump-cache --package kdump-build
git init --quiet "$scratch/kdump-install-check"
git --git-dir "$scratch/kdump-install-check/.git" --work-tree . add .
git -C "$scratch/kdump-install-check" -c user.name=check -c user.email=check@invalid commit --quiet --message check
(cd "$scratch" && install git --git "file://$scratch/kdump-install-check" cargo-kdump)
use_in_new_project git "{ git = \"file://$scratch/kdump-install-check\", rev = "

step "From the packaged crates"
cargo package --quiet --locked --allow-dirty --no-verify --registry crates-io --target-dir "$scratch/packed" \
  --package kdump-cache --package kdump-build --package cargo-kdump
mkdir "$scratch/.cargo"
echo '[patch.crates-io]' >"$scratch/.cargo/config.toml"
for name in kdump-cache kdump-build cargo-kdump; do
  mkdir "$scratch/$name"
  tar -xzf "$scratch/packed/package/$name"-[0-9]*.crate -C "$scratch/$name" --strip-components 1
  for file in README.md LICENSE-MIT LICENSE-APACHE; do [[ -s $scratch/$name/$file ]]; done
  # This stands in for the registry.
  [[ $name == cargo-kdump ]] || echo "$name.path = \"$name\"" >>"$scratch/.cargo/config.toml"
done
(cd "$scratch/cargo-kdump" && cargo update --quiet --workspace && install packaged --path .)
use_in_new_project packaged '"'
