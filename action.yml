name: Audit backtests
description: Fail a pull request whose backtests peek at the future, without running its code.
branding:
  icon: eye-off
  color: blue

inputs:
  paths:
    description: Files or folders to audit, one a line. The default is the working directory.
    default: ""
  working-directory:
    description: The project's folder, if it is not the repository's root.
    default: "."
  changed-since:
    description: >-
      Audit only what changed since the merge base with this ref. `auto` is the base of a pull
      request or merge queue, and audits everything on other events. `none` audits everything.
    default: auto
  config-from:
    description: >-
      The ref whose settings, baseline and calibration record apply. `auto` is the base of a pull
      request or merge queue. `none` lets a pull request set its own rules.
    default: auto
  auditors:
    description: The auditors to run, comma-separated. The default is all that are configured.
    default: ""
  extras:
    description: Model providers to install, comma-separated, from openai, gemini, anthropic, bedrock, local and all.
    default: ""
  python-version:
    description: The Python that runs the gate. Empty uses the runner's `python3`.
    default: "3.13"
  cache:
    description: Keep verdicts and model replies between runs. Forks never get the cache.
    default: "true"
  upload-sarif:
    description: >-
      Upload the findings to code scanning. Needs `security-events: write` and, in a private
      repository, `actions: read`.
    default: "false"
  sarif-category:
    description: Tells this upload from others for the same commit.
    default: audit-backtests

outputs:
  status:
    description: >-
      `passed`, `failed`, `not-audited` (also when nothing was judged), or `error` for wrong usage
      or settings.
    value: ${{ steps.audit.outputs.status }}
  exit-code:
    description: The exit status of `audit-backtests check`.
    value: ${{ steps.audit.outputs.exit-code }}
  audited:
    description: How many modules were read, whether they passed, failed or are unchecked.
    value: ${{ steps.audit.outputs.audited }}
  passed:
    description: How many modules were checked, and passed.
    value: ${{ steps.audit.outputs.passed }}
  unchecked:
    description: How many modules had no trade to judge.
    value: ${{ steps.audit.outputs.unchecked }}
  failed:
    description: How many modules failed.
    value: ${{ steps.audit.outputs.failed }}
  warned:
    description: How many modules have a warning.
    value: ${{ steps.audit.outputs.warned }}
  not-audited:
    description: How many modules could not be audited in full.
    value: ${{ steps.audit.outputs.not-audited }}
  leads:
    description: How many findings are leads.
    value: ${{ steps.audit.outputs.leads }}
  waived:
    description: How many findings were waived.
    value: ${{ steps.audit.outputs.waived }}
  known:
    description: How many findings were already known.
    value: ${{ steps.audit.outputs.known }}
  json-file:
    description: The path of the JSON report.
    value: ${{ steps.audit.outputs.json-file }}
  sarif-file:
    description: The path of the SARIF report.
    value: ${{ steps.audit.outputs.sarif-file }}
  markdown-file:
    description: The path of a Markdown report that fits a pull-request comment.
    value: ${{ steps.audit.outputs.markdown-file }}

# Every Python here runs with -I, so that it imports nothing from the checkout. Each script
# sets LD_LIBRARY_PATH, without which setup-python's builds start only on GitHub's own runners.
runs:
  using: composite
  steps:
    - name: Set up Python
      id: python
      if: inputs.python-version != ''
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install the gate in its own environment
      id: install
      shell: bash
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EXTRAS: ${{ inputs.extras }}
        INPUT_CACHE: ${{ inputs.cache }}
      run: |
        if [ -n "$BASE_PYTHON" ]; then
          export LD_LIBRARY_PATH="${BASE_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        extras=""
        IFS=$', \n' read -r -d '' -a names <<< "$INPUT_EXTRAS" || true
        for name in ${names[@]+"${names[@]}"}; do
          case "$name" in
            openai | gemini | anthropic | bedrock | local | all) extras="${extras:+$extras,}$name" ;;
            *) echo "::error::The input 'extras' takes openai, gemini, anthropic, bedrock, local and all."; exit 2 ;;
          esac
        done
        cd "$RUNNER_TEMP"
        venv="$RUNNER_TEMP/$(mktemp -d audit-backtests-venv-XXXXXX)"
        "${BASE_PYTHON:-python3}" -I -m venv "$venv"
        python="$venv/bin/python"
        [ -e "$python" ] || python="$venv/Scripts/python.exe"
        "$python" -I -m pip install --quiet --disable-pip-version-check \
          "$GITHUB_ACTION_PATH${extras:+[$extras]}"
        echo "python=$python" >> "$GITHUB_OUTPUT"
        "$python" -I -m pytest_backtest_audit.action prepare

    - name: Restore the cache
      if: steps.install.outputs.cache-dir != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.install.outputs.cache-dir }}
        key: audit-backtests-${{ runner.os }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          audit-backtests-${{ runner.os }}-${{ github.job }}-
          audit-backtests-${{ runner.os }}-

    - name: Audit
      id: audit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        AUDIT_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CHANGED_SINCE: ${{ inputs.changed-since }}
        INPUT_CONFIG_FROM: ${{ inputs.config-from }}
        INPUT_AUDITORS: ${{ inputs.auditors }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_UPLOAD_SARIF: ${{ inputs.upload-sarif }}
      run: |
        if [ -n "$BASE_PYTHON" ]; then
          export LD_LIBRARY_PATH="${BASE_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fi
        "$AUDIT_PYTHON" -I -X utf8 -m pytest_backtest_audit.action audit

    # A failed audit is saved too: its model replies are paid for.
    - name: Save the cache
      if: ${{ !cancelled() && steps.install.outputs.cache-dir != '' && steps.audit.outputs.audited > 0 }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.install.outputs.cache-dir }}
        key: audit-backtests-${{ runner.os }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}

    # The audit turns this off where GitHub would refuse it: in a merge queue, on Dependabot's pushes.
    - name: Upload to code scanning
      if: ${{ !cancelled() && steps.audit.outputs.upload == 'true' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.audit.outputs.sarif-file }}
        category: ${{ inputs.sarif-category }}
