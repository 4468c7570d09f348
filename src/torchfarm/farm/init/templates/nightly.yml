# Publishes the compatibility table. In Settings > Pages, set the source to GitHub Actions.
name: Compatibility

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: compatibility

env:
  # What pipx installs, such as "torchfarm @ git+https://HOST/OWNER/torchfarm@COMMIT" or "./tools/torchfarm-VERSION-py3-none-any.whl".
  TORCHFARM: @REQUIREMENT@

jobs:
  run:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: read
    outputs:
      report: ${{ steps.report.outputs.artifact_id }}
    steps:
@INSTALL@
      - id: pages
        uses: actions/configure-pages@v6
      - run: torchfarm run --profile nightly --backend venv --max-disk 13G --previous "$SITE/results.json" --fail-on regression
        env:
          SITE: ${{ steps.pages.outputs.base_url }}
      - id: report
        if: ${{ !cancelled() && hashFiles('reports/index.html') != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          path: reports
      - if: ${{ !cancelled() && hashFiles('reports/results.json') != '' }}
        uses: actions/cache/save@v5
        with:
          path: *cached
          key: *key

  deploy:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.report }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
