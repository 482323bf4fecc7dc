# Gates a pull request on its benchmark. Copy it to .github/workflows/ in a fork of quorumbench.
#
# Hosted runners are too noisy to time a committee, so both sides are simulated with the same costs and seeds.
# Any difference then comes from the code.
name: benchmark
on: pull_request
permissions:
  contents: read
env:
  MANIFEST: examples/gate.yaml
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        # Named, it fails a pipeline that fails anywhere.
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - name: Build both
        run: |
          for side in base new; do
            cargo install --locked --path "$side/crates/quorumbench" --root "$side" --target-dir target
          done
      - name: Simulate the base
        # Only the pull request has to meet the requirements.
        run: base/bin/quorumbench run "new/$MANIFEST" --backend sim --set require=null --out results/base
      - name: Simulate the pull request
        # Exits with 3 when a run misses a limit of `require`.
        run: new/bin/quorumbench run "new/$MANIFEST" --backend sim --costs results/base/costs.json --out results/new
      - name: Compare
        # Exits with 1 on a regression, and with 3 when it cannot rule one out.
        run: new/bin/quorumbench compare results/base results/new | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
