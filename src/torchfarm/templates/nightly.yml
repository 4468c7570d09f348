# Publishes the compatibility table. In Settings > Pages, set the source to GitHub Actions.
name: Compatibility

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: compatibility

jobs:
  run:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: read
    outputs:
      report: ${{ steps.report.outputs.artifact_id }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: pages
        uses: actions/configure-pages@v5
      - run: pipx run --spec "$TORCHFARM" torchfarm run --profile nightly --max-disk 13G --previous "$SITE/results.json" --fail-on regression
        env:
          TORCHFARM: @REQUIREMENT@
          SITE: ${{ steps.pages.outputs.base_url }}
      - id: report
        if: ${{ !cancelled() && hashFiles('reports/index.html') != '' }}
        uses: actions/upload-pages-artifact@v4
        with:
          path: reports

  deploy:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.report }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v4
