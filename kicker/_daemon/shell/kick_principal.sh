# shellcheck shell=bash
# The part of a kick that is for a principal charm, which knows nothing of us.
# The daemon also sets `generation`, `causes`, `changed_at`, `python` and `scripts`, which is this folder.

# The hook's wrappers and guard leave files of this name. A unit's kicks run one at a time.
notes=${ticket%/*}/notes-$agent

# Prints why Juju itself would not send update-status now. Fails if the report cannot be read.
hold_reason() {
  local state
  state=$(agent_state) || return
  if [[ $state == *' stopped:true'* ]]; then
    echo 'the unit has stopped'
  elif [[ $state != *' started:true'* ]]; then
    echo 'the unit has not started'
  elif [[ $state != *' operation-kind:continue'* ]]; then
    echo 'a hook of the unit is pending or has failed'
  fi
}

restore_status() {
  "$python" -I -S "$scripts/restore_status.py" "$notes" "$@" 2>/dev/null
}

drop_notes() {
  rm -f -- "$notes".*
}

# Notes are left only by a kick that was cut short, perhaps with a status such as "restarting".
note_status() {
  local has_answer=''
  if [[ -e $notes.unit-before ]]; then
    [[ -e $notes.unit-set ]] && has_answer=1
    restore_status --if-unchanged || has_answer=
    rm -f -- "$notes".{guarded,refused,held,unchecked,*-set,application-before}
  fi
  [[ $has_answer ]] || status-get --include-data --format=json >"$notes.unit-before"
}

ask_agent() {
  local reason is_checked=1
  umask 077
  note_status &
  reason=$(hold_reason) || is_checked=
  wait $!
  [[ $is_checked ]] || : >"$notes.unchecked"
  [[ -z $reason ]] || echo "$reason" >"$notes.held"
}

# The agent is asked while the guard is set up. Descriptor 3 ends once its answers are noted.
admit() {
  exec 3< <(ask_agent 2>/dev/null)
}

# Sets `acknowledgement`, with the status that the hook set, or else the one that it found.
acknowledge() {
  local status='' before
  if [[ -s $notes.unit-set ]]; then
    read -r status <"$notes.unit-set"
  else
    read -r -d '' before <"$notes.unit-before"
    [[ $before =~ \"status\":\ *\"([a-z]+)\" ]] && status=${BASH_REMATCH[1]}
  fi
  acknowledgement="kicker-acknowledged: {\"generation\": $generation, \"notices\": {},"
  acknowledgement+=" \"status\": \"${status:-unknown}\"}"
  [[ -e $notes.unchecked ]] && acknowledgement+=$'\nkicker-flag: unchecked'
}

# The guard has ended the hook. Juju keeps a status even without a commit, so take that back.
undo_hook() {
  local refused is_restored=''
  read -r refused <"$notes.refused"
  restore_status && is_restored=1
  juju-log --log-level INFO -- "kicker: ended update-status, which wanted to $refused"
  acknowledge
  [[ $is_restored ]] && drop_notes
  end_without_commit "kicker-refused: $refused" "$acknowledgement"
}

run_hook() {
  local hook=./dispatch
  [[ -e $hook ]] || hook=./hooks/update-status
  local -x JUJU_DISPATCH_PATH=hooks/update-status JUJU_HOOK_NAME=update-status
  local -x KICKER_NOTES=$notes KICKER_PATH=$PATH PATH=$scripts/hook_tools:$PATH
  if [[ $mode == kick ]]; then
    run unshare --mount --propagation slave bash "$scripts/run_guarded.sh" "$notes" "$hook"
  fi
  read -r -u 3
  [[ $mode == kick || -e $notes.held ]] || run "$hook" 3<&-
}

handle() {
  local elapsed reason
  run_hook
  if [[ -e $notes.held ]]; then
    read -r reason <"$notes.held"
    drop_notes
    hold "$reason"
  fi
  [[ -e $notes.refused ]] && undo_hook
  if [[ $mode == kick && ! -e $notes.guarded ]]; then
    trouble='cannot guard the hook in a mount namespace; set mode to report or repair'
  fi
  acknowledge
  drop_notes
  [[ $trouble ]] && fail "$trouble" "$(last_line)"
  elapsed=$(((${EPOCHREALTIME/[.,]/} - changed_at) / 1000))
  juju-log --log-level INFO -- "kicker: ran update-status for $causes, delivered in $elapsed ms"
  echo "$acknowledgement"
}
