name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      TORCH: torch --index-url https://download.pytorch.org/whl/cpu
      AWS_EC2_METADATA_DISABLED: "true"
      MLFLOW_DISABLE_TELEMETRY: "true"
      RAY_USAGE_STATS_ENABLED: "0"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: mamba-org/setup-micromamba@v2 # for the S3 and PostgreSQL servers
      - run: sudo apt-get update && sudo apt-get install --yes libxml-parser-perl
      - run: .ci/run
