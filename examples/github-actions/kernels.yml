# Copy this to .github/workflows/. It needs no GPU. Set the variables KDUMP_GIT_URL and KDUMP_GIT_REV of your
# repository to those that Cargo.toml has for kdump-build.
name: kernels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  KDUMP_CACHE_DIR: ~/kdump/cache
  KDUMP_ARCH: sm_80

jobs:
  kernels:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5

      - name: Install nvcc and kdump
        env:
          URL: ${{ vars.KDUMP_GIT_URL }}
          REV: ${{ vars.KDUMP_GIT_REV }}
        run: |
          pip install --target "$RUNNER_TEMP/cuda" nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime,cuda-cccl,cuda-nvdisasm}'==13.2.*'
          echo "CUDA_HOME=$RUNNER_TEMP/cuda/nvidia/cu13" >> "$GITHUB_ENV"
          cargo install --locked --git "$URL" --rev "$REV" cargo-kdump

      # It holds the cache, and the archive of the latest build of main.
      - uses: actions/cache/restore@v5
        with:
          path: ~/kdump
          key: kdump-${{ github.sha }}
          restore-keys: kdump-

      - name: Build
        run: cargo kdump build --locked

      - name: Summarize what became of the code
        run: |
          if [ -f ~/kdump/main.tar.zst ]; then
            cargo kdump diff --baseline ~/kdump/main.tar.zst --markdown >> "$GITHUB_STEP_SUMMARY"
          else
            echo 'There is no build of main to compare with yet.' >> "$GITHUB_STEP_SUMMARY"
          fi

      # Add --baseline ~/kdump/main.tar.zst to fail on any growth.
      - name: Hold the kernels to the budgets in Cargo.toml
        run: cargo kdump check

      - name: Write the archive and the report
        if: ${{ !cancelled() }}
        run: |
          cargo kdump export --out kernels.tar.zst
          cargo kdump report --out kernels.html

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernels
          path: |
            kernels.tar.zst
            kernels.html

      - name: Keep only what this build used
        if: github.event_name == 'push'
        run: |
          cargo kdump clean --all --keep-latest
          cp kernels.tar.zst ~/kdump/main.tar.zst

      - uses: actions/cache/save@v5
        if: github.event_name == 'push'
        with:
          path: ~/kdump
          key: kdump-${{ github.sha }}
