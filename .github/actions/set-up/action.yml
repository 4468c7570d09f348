name: Set up torchfarm
description: Installs the checkout's torchfarm command.
runs:
  using: composite
  steps:
    - run: pipx install --force . && pipx environment --value PIPX_BIN_DIR >> "$GITHUB_PATH"
      shell: bash
