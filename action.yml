name: nerfwatch compare
description: Fail a pull request when a model, prompt or program is shown to be worse.
inputs:
  baseline:
    description: A model, a program, or an arm of the study.
    required: true
  candidate:
    description: The same for the candidate. For several, give one a line.
    required: true
  questions:
    description: The question file. Default is the study's.
  grader:
    description: The grader. Default is the study's.
  max-spend:
    description: The hard cap on spend, in USD.
  max-drop:
    description: The drop that a pass rules out, in points.
  stored:
    description: The file of a stored baseline.
  baseline-ref:
    description: The commit that the baseline is taken from, or none. Default is a pull request's base, when baseline and candidate have the same name and nothing is stored.
  comment:
    description: true keeps one comment on the pull request up to date. The job needs the permission pull-requests write.
    default: "false"
  arguments:
    description: Further options of `nerfwatch compare`, quoted as in a shell. Nothing is expanded.
  working-directory:
    description: Where to run.
    default: .
  python:
    description: The interpreter for a python/ program or grader that needs your own packages. Nothing is installed into it.
outputs:
  verdict:
    description: regression, cost-regression, latency-regression, improvement, not-detected or inconclusive.
    value: ${{ steps.compare.outputs.verdict }}
  drop:
    description: The estimated drop, in points.
    value: ${{ steps.compare.outputs.drop }}
  spend:
    description: What the comparison cost, in USD.
    value: ${{ steps.compare.outputs.spend }}
  json:
    description: The path of the result as JSON.
    value: ${{ steps.compare.outputs.json }}
  markdown:
    description: The path of the summary.
    value: ${{ steps.compare.outputs.markdown }}
  junit:
    description: The path of the JUnit XML.
    value: ${{ steps.compare.outputs.junit }}
runs:
  using: composite
  steps:
    # uv brings a Python that also runs in a container, and leaves the job's own alone.
    - uses: astral-sh/setup-uv@v7.6.0
      with:
        version: 0.14.0
        enable-cache: true
        prune-cache: false
        cache-dependency-glob: ""
        cache-suffix: nerfwatch-2027-01-02
    - id: install
      name: Install nerfwatch
      shell: bash
      env:
        THEIRS: ${{ inputs.python }}
      # The date keeps every package at the release that nerfwatch was tested with.
      run: |
        own="$RUNNER_TEMP/nerfwatch"
        if [ ! -d "$own" ]; then uv venv --quiet --no-config --python 3.13 "$own"; fi
        uv pip install --quiet --no-config --python "$own" \
          --exclude-newer 2027-01-02T10:00:00Z "$GITHUB_ACTION_PATH"
        python="$own/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$own/Scripts/python"; fi
        echo "python=$python" >> "$GITHUB_OUTPUT"
        # A relative path starts at the workspace, whatever the working directory.
        case "$THEIRS" in /* | ?:*) ;; */*) THEIRS="$GITHUB_WORKSPACE/$THEIRS" ;; esac
        echo "theirs=$THEIRS" >> "$GITHUB_OUTPUT"
    - id: compare
      name: Compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables. Written into the script, they would be run as code.
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        NERFWATCH_PYTHON: ${{ steps.install.outputs.theirs }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CANDIDATE: ${{ inputs.candidate }}
        INPUT_QUESTIONS: ${{ inputs.questions }}
        INPUT_GRADER: ${{ inputs.grader }}
        INPUT_MAX_SPEND: ${{ inputs.max-spend }}
        INPUT_MAX_DROP: ${{ inputs.max-drop }}
        INPUT_STORED: ${{ inputs.stored }}
        INPUT_BASELINE_REF: ${{ inputs.baseline-ref }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: exec "$PYTHON" -P -m nerfwatch.cli.action
    # A step of its own, so that no program under test sees the token.
    - id: comment
      name: Comment
      if: ${{ !cancelled() && inputs.comment == 'true' }}
      continue-on-error: true
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_TOKEN: ${{ github.token }}
        INPUT_SUMMARY: ${{ steps.compare.outputs.markdown }}
        INPUT_GATE: ${{ inputs.working-directory }} ${{ inputs.baseline }} ${{ inputs.candidate }} ${{ inputs.questions }} ${{ inputs.arguments }}
      run: exec "$PYTHON" -P -m nerfwatch.cli.action comment
