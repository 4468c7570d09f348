# In Settings > Pages, set the source to GitHub Actions. For the GPU job, set the variable GPU_RUNNER to the label
# of a self-hosted runner that has Docker, the NVIDIA Container Toolkit and pipx.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: nightly

jobs:
  plan:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: read
    outputs:
      site: ${{ steps.pages.outputs.base_url }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      # A plan installs no cell, so its uv cache is little more than metadata.
      - uses: actions/cache/restore@v5
        with:
          path: &planned |
            ~/.cache/torchfarm/farm-1/built
            ~/.cache/torchfarm/farm-1/locks
            ~/.cache/torchfarm/farm-1/sizes
            ~/.cache/torchfarm/farm-1/uv
          key: &key torchfarm-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: &earlier torchfarm-${{ github.job }}-${{ strategy.job-index }}-
      - run: torchfarm plan --profile nightly --out plan.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: plan
          overwrite: true
          path: plan.json
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: *planned
          key: *key
      - &keep-log
        if: ${{ failure() }}
        uses: actions/upload-artifact@v7
        with:
          name: log-${{ github.job }}-${{ strategy.job-index }}
          overwrite: true
          path: ~/.cache/torchfarm/farm-1/logs
      - id: pages
        uses: actions/configure-pages@v6

  shard:
    needs: plan
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
      SITE: ${{ needs.plan.outputs.site }}
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - &get-plan
        uses: actions/download-artifact@v7
        with:
          name: plan
      # Not wheels or images: two releases of torch would fill the repository's allowance for caches.
      - &restore
        uses: actions/cache/restore@v5
        with:
          path: &cached |
            ~/.cache/torchfarm/farm-1/built
            ~/.cache/torchfarm/farm-1/locks
            ~/.cache/torchfarm/farm-1/results
            ~/.cache/torchfarm/farm-1/sizes
          key: *key
          restore-keys: *earlier
      - &make-room
        uses: ./.github/actions/make-room
      # Failures are judged once, after the merge. --previous runs new ones again.
      - run: >-
          torchfarm run --plan plan.json --shard "$SHARD/$SHARDS" --max-disk 18G --fail-on never --out "shards/$SHARD"
          ${SITE:+--previous "$SITE/results.json"}
        timeout-minutes: 330
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          overwrite: true
          path: |
            shards/*/results.json
            shards/*/contents.zip
      - &save
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: *cached
          key: *key
      - *keep-log

  gpu:
    needs: plan
    if: ${{ !cancelled() && vars.GPU_RUNNER != '' }}
    runs-on: [self-hosted, "${{ vars.GPU_RUNNER }}"]
    timeout-minutes: 720
    permissions:
      contents: read
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - *get-plan
      - run: >-
          torchfarm run --plan plan.json --gpus all --simulate-gpu none --fail-on never --out shards/gpu
          ${SITE:+--previous "$SITE/results.json"}
        env:
          SITE: ${{ needs.plan.outputs.site }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-gpu
          overwrite: true
          path: shards/*/results.json
      - *keep-log

  # Each shard resolves for itself, since the plan's locks are Linux's.
  other-systems:
    needs: plan
    if: ${{ !cancelled() }}
    runs-on: ${{ matrix.profile == 'macos' && 'macos-15' || 'windows-2025' }}
    # The night does not depend on PyTorch's index.
    continue-on-error: ${{ matrix.profile == 'windows-cuda' }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        profile: [windows, windows-cuda, macos]
        shard: [1, 2]
    defaults:
      run:
        shell: bash
    env:
      PROFILE: ${{ matrix.profile }}
      SHARD: ${{ matrix.shard }}
      SITE: ${{ needs.plan.outputs.site }}
      TORCHFARM_HOME: ~/.cache/torchfarm # as on Linux, so that the same paths are cached
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - *restore
      - run: >-
          torchfarm run --profile "$PROFILE" --shard "$SHARD/2" --backend venv --simulate-gpu none --max-disk 13G
          --fail-on never --out "shards/$PROFILE-$SHARD" ${SITE:+--previous "$SITE/results.json"}
        timeout-minutes: 330
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.profile }}-${{ matrix.shard }}
          overwrite: true
          path: shards/*/results.json
      - *save
      - *keep-log

  # Measures PyTorch's own builds. It hands on no results, so the night does not depend on that index.
  builds:
    needs: plan
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    continue-on-error: true
    permissions:
      contents: read
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - *restore
      - *make-room
      - run: >-
          torchfarm run --profile builds --suite bfloat16-to-numpy --simulate-gpu none --max-disk 18G --fail-on never
          --out builds ${SITE:+--previous "$SITE/results.json"}
        timeout-minutes: 330
        env:
          SITE: ${{ needs.plan.outputs.site }}
      - if: ${{ !cancelled() && hashFiles('builds/contents.zip') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-builds
          overwrite: true
          path: builds/contents.zip
      - *save

  # Adds the libraries' new releases to the catalog. What it cannot read stays as it was.
  libraries:
    runs-on: ubuntu-24.04
    continue-on-error: true
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - run: >-
          "$(pipx environment --value PIPX_LOCAL_VENVS)/torchfarm/bin/python" -m torchfarm.farm.libraries.recording
          reports/published/libraries.zip
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: libraries
          overwrite: true
          path: reports/published/libraries.zip

  # Finds the newest release of each library that works with each torch. A lost shard leaves last night's answers.
  library-jobs:
    runs-on: ubuntu-24.04
    continue-on-error: true
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - *restore
      - *make-room
      - name: Install FFmpeg, for torchcodec
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends ffmpeg
      - run: torchfarm libraries --shard "$SHARD/2" --max-disk 18G --out "shards/libraries-$SHARD"
        timeout-minutes: 330
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-libraries-${{ matrix.shard }}
          overwrite: true
          path: shards/*/results.json
      - *save
      - *keep-log

  merge:
    needs: [shard, gpu, other-systems, builds, libraries, library-jobs]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: read
    outputs:
      site: ${{ steps.site.outputs.artifact_id && format('site-{0}', github.run_attempt) }}
    steps:
      - *checkout
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - id: pages
        uses: actions/configure-pages@v6
      - run: torchfarm report shards/* --out site --previous "$SITE/results.json" --fail-on regression
        env:
          SITE: ${{ steps.pages.outputs.base_url }}
      - if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        run: cat site/table.md >> "$GITHUB_STEP_SUMMARY"
      - id: site
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          # Artifacts outlast an attempt, and Pages refuses two of one name.
          name: site-${{ github.run_attempt }}
          path: site
      # For a maintainer to commit: what the wheel ships.
      - id: archive
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        run: torchfarm report site --archive reports/published --replace
      - if: ${{ !cancelled() && steps.archive.outcome == 'success' }}
        uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: libraries
          path: reports/published
      - if: ${{ !cancelled() && steps.archive.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: published
          overwrite: true
          path: reports/published

  deploy:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.site }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.merge.outputs.site }}
