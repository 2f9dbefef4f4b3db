# shellcheck shell=bash
# The part of a kick that only sets a subordinate's status, which is many times quicker than its charm.
# It follows kick_library.sh, whose `admit` it keeps.
# The daemon also sets `status`, `message`, `generation` and `not_before`, in microseconds.

# Leaves the daemon time to withdraw the kick. On Juju, this has passed before the command begins.
settle() {
  local left=$((not_before - ${EPOCHREALTIME/[.,]/}))
  ((left > 0 && left < 1000000)) && sleep "${left}e-6"
}

handle() {
  [[ -z $status ]] || status-set "$status" -- "$message" || fail 'cannot set the status'
  echo "kicker-acknowledged: {\"generation\": $generation, \"notices\": {}, \"status\": \"$status\"}"
}
