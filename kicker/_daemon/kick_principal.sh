# shellcheck shell=bash
# The part of a kick that is for a principal charm, which knows nothing of us.
# The daemon also sets `agent`, `generation`, `causes` and `changed_at`.

# Prints why Juju itself would not send update-status now. Fails if the report cannot be read.
hold_reason() {
  local state
  state=$(
    timeout 2 "$introspect" --agent="$agent" depengine 2>/dev/null |
      awk '/^ *local-state:/ { depth = index($0, "l"); next }
        depth { match($0, /^ */); if (RLENGTH < depth) exit; printf " %s%s", $1, $2 }'
  )
  [[ $state == *' started:'* && $state == *' operation-kind:'* ]] || return
  if [[ $state == *' stopped:true'* ]]; then
    echo 'the unit has stopped'
  elif [[ $state != *' started:true'* ]]; then
    echo 'the unit has not started'
  elif [[ $state != *' operation-kind:continue'* ]]; then
    echo 'a hook of the unit is pending or has failed'
  fi
}

admit() {
  local reason
  unchecked=false
  reason=$(hold_reason) || unchecked=true
  [[ -z $reason ]] || hold "$reason"
}

handle() {
  local hook=./dispatch elapsed
  [[ -e $hook ]] || hook=./hooks/update-status
  JUJU_DISPATCH_PATH=hooks/update-status JUJU_HOOK_NAME=update-status run "$hook"
  elapsed=$(((${EPOCHREALTIME/[.,]/} - changed_at) / 1000))
  juju-log --log-level INFO -- "kicker: ran update-status for $causes, delivered in $elapsed ms"
  [[ $unchecked == true ]] && echo 'kicker-flag: unchecked'
  echo "kicker-acknowledged: {\"generation\": $generation, \"notices\": {}}"
}
