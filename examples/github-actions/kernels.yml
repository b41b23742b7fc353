# Copy this to .github/workflows/. It needs no GPU.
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
      - uses: actions/checkout@v4

      - name: Install nvcc and kdump
        run: |
          pip install --target "$RUNNER_TEMP/cuda" nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime,cuda-cccl,cuda-nvdisasm}'==13.2.*'
          echo "CUDA_HOME=$RUNNER_TEMP/cuda/nvidia/cu13" >> "$GITHUB_ENV"
          cargo install --locked cargo-kdump

      # It holds the cache, and the archive of the latest build of main.
      - uses: actions/cache/restore@v4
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
          fi

      # Add --baseline ~/kdump/main.tar.zst to fail on any growth.
      - name: Hold the kernels to the budgets in Cargo.toml
        run: cargo kdump check

      - name: Write the archive and the report
        if: ${{ !cancelled() }}
        run: |
          cargo kdump export --out kernels.tar.zst
          cargo kdump report --out kernels.html

      - uses: actions/upload-artifact@v4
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

      - uses: actions/cache/save@v4
        if: github.event_name == 'push'
        with:
          path: ~/kdump
          key: kdump-${{ github.sha }}
