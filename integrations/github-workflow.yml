# Save as .github/workflows/prove.yml, and put your copy of LoopX in `uses`.
name: Prove
on: pull_request

permissions:
  contents: read
  pull-requests: read

jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install pytest
      - uses: OWNER/loopx/integrations/github-action@main
        with:
          check: python -m pytest -q
