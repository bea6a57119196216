name: Recalibrate

# A hosted model can change behind its name, so its false alarms are measured again every week.
# Set the variable CALIBRATION_MODEL and the secret OPENAI_API_KEY to include one.
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  calibrate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install '.[openai]' && mkdir measured

      - name: The static auditor
        working-directory: measured
        run: audit-backtests calibrate --auditor static --max-fpr 0.05 --html static.html

      - name: The model auditor
        if: ${{ !cancelled() && vars.CALIBRATION_MODEL != '' }}
        working-directory: measured
        env:
          MODEL: ${{ vars.CALIBRATION_MODEL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          printf '[tool.audit-backtests.auditors.openai]\nmodel = "%s"\n' "$MODEL" > pyproject.toml
          audit-backtests calibrate --auditor openai --no-cache --min-recall 0.8 --max-fpr 0.05 \
            --save --log model.jsonl --html model.html

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: calibration
          path: measured
