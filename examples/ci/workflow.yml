# A job for GitHub Actions. Copy it to .github/workflows/, and memory-gate to ci/.
# Each push to main becomes the baseline, and each pull request gets a comment.
name: memory
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-24.04 # keep it fixed: another libc or compiler changes the figures
    steps:
      - uses: actions/checkout@v4
      - name: Install heapprof
        run: sudo apt-get install -y ./ci/heapprof.deb # or `make install` from its sources
      - name: Build
        run: cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build -j
      - uses: actions/cache/restore@v4
        with:
          path: .heapprof/baseline.sqlite
          key: heapprof-${{ github.event.pull_request.base.sha || github.event.before }}
          restore-keys: heapprof-
      - run: ci/memory-gate ctest --test-dir build
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          KEEP_BASELINE: ${{ github.event_name == 'push' }}
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && github.event_name == 'push' }}
        with:
          path: .heapprof/baseline.sqlite
          key: heapprof-${{ github.sha }}
