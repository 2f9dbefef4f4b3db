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

# Under the machine lock, a hook that is pending has failed. From outside, it may also be running.
hold_reason() {
  local state step=operation-step
  state=$(agent_state) || return
  [[ $state == *' hook-step:'* ]] && step=hook-step
  if [[ $state == *' hook-kind:'* && $state == *" $step:pending"* ]]; then
    echo 'the unit is in hook error'
  fi
}

ask_agent() {
  local reason
  reason=$(hold_reason) && [[ $reason ]] || return
  echo "held $reason" >"$reports"
  echo held
}

# The agent is asked while Python starts. `_charm/kick_shell.py` waits for the answer.
dispatch() {
  local answer status
  exec {answer}< <(ask_agent 2>/dev/null)
  local -x JUJU_DISPATCH_PATH=hooks/kicker_kick
  local -x KICKER_ANSWER=/proc/$BASHPID/fd/$answer KICKER_REPORTS=$reports
  ./dispatch {answer}<&-
  status=$?
  read -r -u "$answer" # The charm may have crashed first, as its hook did.
  return $status
}

handle() {
  run dispatch
  [[ $ending == held\ * ]] && end_without_commit "kicker-held: ${ending#* }"
  if [[ $trouble ]]; then
    local last
    last=$(last_line)
    # The library names the exception and its place, and ops has logged the rest.
    [[ $last =~ ^kicker-failed:\ ([[:print:]]{1,200})$ ]] && fail "${BASH_REMATCH[1]}"
    fail "$trouble" "$last"
  fi
  grep --text '^kicker-acknowledged: ' <<<"$output" && return
  grep --quiet --line-regexp kicker-deferred-only <<<"$output" && hold 'deferred events went first'
  # An exit with 0 is committed, as a hook's would be. The daemon will try again.
  local reason='the charm exited without acknowledging the kick'
  juju-log --log-level WARNING -- "kicker: $reason"
  echo "kicker-failed: $reason"
}
