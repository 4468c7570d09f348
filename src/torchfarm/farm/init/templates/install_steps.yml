      - name: Check that TORCHFARM is set
        run: |
          if [ -z "$TORCHFARM" ]; then
            echo "::error file=@FILE@::Set TORCHFARM in @FILE@ to the git URL of torchfarm, or to a wheel of it in this repository."
            exit 1
          fi
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install torchfarm
        run: pipx install "$TORCHFARM"
      # Not the wheels: two releases of torch would fill the repository's allowance for caches.
      - uses: actions/cache/restore@v5
        with:
          path: &cached |
            ~/.cache/torchfarm/baseline.json
            ~/.cache/torchfarm/farm-1/built
            ~/.cache/torchfarm/farm-1/downloads
            ~/.cache/torchfarm/farm-1/pythons
            ~/.cache/torchfarm/farm-1/results
            ~/.cache/torchfarm/farm-1/sizes
          key: &key torchfarm-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: torchfarm-${{ github.job }}-
