version: 1
suites: [suites]
isolation: session
files: [data.txt]
record_contents: true
simulate_gpus: none
resolve_for: [windows]
profiles:
  default:
    - {python: "3.11", core: 1.0.0, simulate_gpus: [sm_86], env: {MODE: quick}}
    - {python: "3.11", core: latest, torchaudio: 0.1.0, resolve_for: none, name: audio}
    - {python: "3.11", core: 9.0.0}
