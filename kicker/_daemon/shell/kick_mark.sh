# shellcheck shell=bash
# The part of a kick that only adds the mark of a stale status, or removes it.
# It follows kick_library.sh, whose `hold_reason` it keeps.
# The daemon also sets `python`, `code`, `flag`, `change` and `generation`.

# The charm does not run, so a revision without the library can lose the mark too.
admit() {
  local reason
  reason=$(hold_reason) && [[ $reason ]] && hold "$reason"
}

handle() {
  (cd "$code" && "$python" -E -S -B -m kicker._daemon.mark_status "$change" "$flag") 2>/dev/null ||
    fail "cannot $change the mark of a stale status"
  echo "kicker-acknowledged: {\"generation\": $generation, \"notices\": {}}"
}
