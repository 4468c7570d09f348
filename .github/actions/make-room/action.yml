name: Make room for torch
description: A hosted runner promises 14 GB, which the largest cell can exceed. Where less than 20 are free, this removes SDKs.
runs:
  using: composite
  steps:
    - if: ${{ runner.environment == 'github-hosted' }}
      run: |
        free=$(df --output=avail --block-size=GB / | tr -dc 0-9)
        if [ "$free" -lt 20 ]; then
          sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet
        fi
      shell: bash
