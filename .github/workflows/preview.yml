# Says on each pull request what it will disturb. docs/how-to/pull-requests.md has the setup.
name: Preview

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # Needs no secret and no cloud, so it runs for forks too.
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --quiet -r requirements.txt
      - name: Check each stack
        env:
          STACKS: ${{ vars.STACKS || '[{"stack":"dev"}]' }}
        run: jq -er '.[].stack' <<< "$STACKS" | xargs -I NAME gpu-platform check --stack NAME

  # A preview runs the pull request's code with the stack's secrets, so a fork's is never previewed.
  preview:
    needs: check
    if: vars.STACKS != '' && vars.AWS_PREVIEW_ROLE != '' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.STACKS || '[{"stack":"dev"}]') }}
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/connect
        with:
          role: ${{ vars.AWS_PREVIEW_ROLE }}
          region: ${{ vars.AWS_REGION }}
          eks: ${{ matrix.eks }}
          context: ${{ matrix.context || matrix.stack }}
          kubeconfig: ${{ secrets.KUBECONFIG_TEXT }}
      - name: Assess the preview
        env:
          STACK_COUNT: ${{ strategy.job-total }}
        run: |
          preview="$RUNNER_TEMP/preview.json" report="$RUNNER_TEMP/report/$STACK"
          mkdir -p "$RUNNER_TEMP/report"
          # A preview that fails still prints why, and `impact` fails on it.
          pulumi preview --json --non-interactive --stack "$STACK" > "$preview" || true
          impact() { gpu-platform impact "$preview" --stack "$STACK" "$@"; }
          impact ${KUBECONFIG:+--cluster} --markdown --max-bytes $((60000 / STACK_COUNT)) | tee "$report.md" >> "$GITHUB_STEP_SUMMARY"
          impact ${KUBECONFIG:+--cluster} --json | jq -r .verdict > "$report.verdict"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: impact-${{ matrix.stack }}
          path: ${{ runner.temp }}/report
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1

  # The check to require. It is the only job that can write, and it checks out no code. GitHub counts a skipped job as
  # passed, so it also runs, and fails, when the previews did not.
  impact:
    needs: preview
    if: always() && vars.STACKS != '' && vars.AWS_PREVIEW_ROLE != ''
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - name: Refuse what was not previewed
        if: github.event.pull_request.head.repo.full_name != github.repository || needs.preview.result == 'cancelled'
        run: |
          echo "::error::No stack was previewed. If this is from a fork, review it and push it to a branch here."
          exit 1
      - uses: actions/download-artifact@v5
        with:
          pattern: impact-*
          merge-multiple: true
      - name: Comment, and block a disruptive change until it is accepted
        env:
          GH_TOKEN: ${{ github.token }}
          LABEL: accept-disruption
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          JUST_ADDED: ${{ github.event.action == 'labeled' && github.event.label.name || '' }}
          PREVIEWS: ${{ needs.preview.result }}
          STACKS: ${{ vars.STACKS }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues" marker="<!-- gpu-platform-impact"
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" | jq -s --arg marker "$marker" \
            'add | map(select(.user.login == "github-actions[bot]" and (.body | startswith($marker)))) | first')

          # The label accepts the commit at which it was added. Our comment remembers which one that was.
          accepted=""
          if gh api --paginate "$issues/$NUMBER/labels" | jq -es 'add | any(.name == env.LABEL)' > /dev/null; then
            if [ "$JUST_ADDED" = "$LABEL" ] || [[ $(jq -r .body <<< "$earlier") == "$marker accepted=$COMMIT "* ]]; then
              accepted=$COMMIT
            else
              gh api --silent --method DELETE "$issues/$NUMBER/labels/$LABEL"
            fi
          fi

          : > reports
          while read -r stack; do
            [ -s "$stack.verdict" ] || { echo unknown > "$stack.verdict"; PREVIEWS=failure; }
            [ -s "$stack.md" ] || echo "## GPU impact: unknown (stack \`$stack\`)" > "$stack.md"
            { cat "$stack.md"; echo; } >> reports
          done < <(jq -r '.[].stack' <<< "$STACKS")
          for verdict in destroys evicts unknown restarts harmless none; do
            if grep -qx "$verdict" ./*.verdict; then break; fi
          done

          blocked=1
          if [ "$PREVIEWS" != success ]; then
            outcome="Blocked: a stack could not be checked or previewed. The run's log says why."
          elif [[ $verdict =~ ^(none|harmless|restarts)$ ]]; then
            outcome="No GPU work is stopped." blocked=0
          elif [ -n "$accepted" ]; then
            outcome="Accepted for this commit by the label \`$LABEL\`." blocked=0
          else
            outcome="Blocked: add the label \`$LABEL\` to accept it."
          fi

          printf '%s accepted=%s -->\n**Verdict: %s** at %s. %s\n\n' "$marker" "$accepted" "$verdict" "$COMMIT" "$outcome" |
            cat - reports > comment
          if id=$(jq -er .id <<< "$earlier"); then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment
          fi
          echo "$verdict. $outcome"
          exit "$blocked"
