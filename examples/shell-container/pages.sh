#!/bin/sh
# Runs a command for each page, and after a crash goes on from the last page that it finished. Needs curl and jq.
#
#   pages.sh COMMAND...    the page's number is added to COMMAND
set -eu

# post PATH [JSON]: it asks until the operator answers. The token is read each time, because it is replaced hourly.
post() {
  printf 'Authorization: Bearer %s' "$(cat "$TRANCHE_TOKEN_FILE")" |
    curl --silent --show-error --fail --retry 100 --retry-delay 2 --retry-connrefused --cacert "$TRANCHE_CA_FILE" \
      --header @- --header 'Content-Type: application/json' --data "${2:-}" "$TRANCHE_URL$1"
}

report() { post "/v1/attempts/$TRANCHE_ATTEMPT" "$1" >/dev/null; }

assignment=$(post /v1/claim)
page=$(printf %s "$assignment" | jq '.reported.checkpoint.page // 0')

while [ "$page" -lt "$TRANCHE_PARAM_PAGES" ]; do
  page=$((page + 1))
  "$@" "$page"
  report "{\"progress\": {\"sequence\": $page, \"checkpoint\": {\"page\": $page},
                          \"counts\": {\"read\": $page, \"written\": $page, \"commits\": $page}}}"
done

report "{\"exports\": {\"last_page\": {\"long\": \"$page\"}}}"
