#!/usr/bin/env bash
# Judges the commit that is checked out. For a pull request that is its merge with the base.
set -euo pipefail

arguments=(--base "$BASE" --require "$REQUIRE" --accept "$(cat "$RUNNER_TEMP/loopx-accepted")")
[ -z "$CHECK" ] || arguments+=(--check "$CHECK")
while IFS= read -r line; do
  [ -z "$line" ] || arguments+=("$line")
done <<<"$ARGUMENTS"

status=0
"$RUNNER_TEMP/loopx/bin/loopx" prove "${arguments[@]}" --format github \
  --also "markdown=$GITHUB_STEP_SUMMARY" --also "sarif=$RUNNER_TEMP/loopx.sarif" || status=$?
[ "$status" = 2 ] || echo "sarif=$RUNNER_TEMP/loopx.sarif" >>"$GITHUB_OUTPUT"
if [ "$status" = 3 ]; then
  printf '\nHere, comment "/loopx accept" with those ids, and run this job again.\n' \
    >>"$GITHUB_STEP_SUMMARY"
fi
exit "$status"
