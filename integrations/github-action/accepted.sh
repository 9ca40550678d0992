#!/usr/bin/env bash
# Prints the ids in comments that start with "/loopx accept", by people who can write to the
# repository. The change's own author does not count, nor does a comment that was edited: anyone
# who can write may edit another's.
set -euo pipefail
[ -n "$NUMBER" ] || exit 0

gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --jq '
  .[] | select(.created_at == .updated_at and (.body // "" | startswith("/loopx accept ")))
  | "\(.user.login) \([.body | scan("[0-9a-f]{24,64}")] | join(","))"' |
  while read -r login ids; do
    [ "$login" != "$AUTHOR" ] || continue
    right=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$login/permission" --jq .permission) ||
      continue
    case "$right" in admin | write) echo "$ids" ;; esac
  done
