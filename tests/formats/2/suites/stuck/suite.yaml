title: The queue is stuck
brief: a stuck queue
source: https://example.org/reports/7
signatures:
  - error: 'queue \d+ is stuck'
cause: core 1 never wakes its reader.
remedy: Use core 2.
packages: [core]
requires: [core]
device_matters: false
gate: false
harmless: false
fallback: true
profiles: [default]
