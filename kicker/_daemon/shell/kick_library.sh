# shellcheck shell=bash
# The part of a kick that is for a charm that uses the library. `_phase.py` writes what it reads.

admit() {
  local format phase seen url
  # `read` fails on a line that was cut short. A unit that lost its record counts as started.
  { read -r format phase seen <.kicker-phase && [[ $format == 1 ]]; } 2>/dev/null || return
  { read -r url <.juju-charm; } 2>/dev/null
  [[ $seen == "$url" ]] || hold 'the refreshed charm has not run a hook that creates its Kicker'
  [[ $phase == started ]] || hold "the unit is $phase"
}

handle() {
  JUJU_DISPATCH_PATH=hooks/kicker_kick run ./dispatch
  if [[ $trouble ]]; then
    local last
    last=$(last_line)
    # The library names the exception and its place, and ops has logged the rest.
    [[ $last =~ ^kicker-failed:\ ([[:print:]]{1,200})$ ]] && fail "${BASH_REMATCH[1]}"
    fail "$trouble" "$last"
  fi
  grep --text '^kicker-acknowledged: ' <<<"$output" && return
  # An exit with 0 is committed, as a hook's would be. The daemon will try again.
  local reason='the charm exited without acknowledging the kick'
  juju-log --log-level WARNING -- "kicker: $reason"
  echo "kicker-failed: $reason"
}
