# shellcheck shell=bash
# What Juju's agent runs for a kick: in the charm folder, holding the machine lock.
# The daemon sets `ticket`, `limit`, `mode`, `introspect` and `agent` above this text, and adds `admit`,
# `hold_reason` and `handle` and a call of `kick` below it.

hold() {
  echo "kicker-held: $1"
  exit 0
}

# The rules of `_secrets.redact` for URLs, for what reaches Juju's log without passing the daemon. sed
# has no lookahead, so a newline is put before each `://`, after a host's port, and into the ordinary
# words, while secrets are sought.
without_secrets() {
  local name='[^ \t=&?]*' words='pass|token|secret|key|credential|signature|pwd|psk|community' quotes=\'\"
  local short="(${name}[^a-z \t=&?])?(auth|pw|pin|jwt)([^a-z0-9_ \t=&?-]$name)?"
  LC_ALL=C sed -E -e 's#://#\n&#g' -e 's#://(localhost|[0-9]+(\.[0-9]+){3}):[0-9]+/#&\n#g' \
    -e 's#://([^/ \t\n]*|[^/ \t\n:[]*:[^ \t\n"]*)@#://***@#g' -e 's#\n##g' \
    -e 's#(p)(ass(ive|through))|(t)(okeniz)|(k)(ey(space|word|board|stone|cloak))#\1\4\6\n\2\5\7#gI' \
    -e "s#([?&]($name($words)$name|$short)=)([^& \t$quotes]|[$quotes]+[a-z0-9])+#\1***#gI" -e 's#\n##g'
}

# Juju commits a command whatever its exit code, unless a signal ends it. It then drops the output,
# so what the daemon must know goes back in our mark.
end_without_commit() {
  printf '%s\n' "$@" >>"$ticket.begun"
  kill -KILL $$
}

# The reason goes into statuses, so it must hold no text from a hook. That is for Juju's log alone.
fail() {
  local detail
  detail=$(without_secrets <<<"${2:0:2000}") # Cut first: bash takes seconds to edit a long line.
  detail=${detail//[^[:print:]]/?}
  juju-log --log-level ERROR -- "kicker: $1${detail:+: ${detail:0:400}}"
  end_without_commit "kicker-failed: $1"
}

# The `timeout` of uutils polls every 100 ms for its command to end. Ubuntu has GNU's beside it.
timeout=timeout
hash gnutimeout 2>/dev/null && timeout=gnutimeout

# Prints the unit's state in its agent as " key:value" pairs. Fails if the report cannot be read.
agent_state() {
  local state
  state=$(
    "$timeout" 5 "$introspect" --agent="$agent" depengine 2>/dev/null |
      awk '/^ *local-state:/ { depth = index($0, "l"); next }
        depth { match($0, /^ */); if (RLENGTH < depth) exit; printf " %s%s", $1, $2 }'
  )
  [[ $state == *' started:'* && $state == *' operation-kind:'* ]] && echo "$state"
}

# Runs a command in a process group of its own, led by a subshell, and reports to `limited`.
# The command can report too, through the file `reports`.
run_in_group() {
  local reports=/proc/$BASHPID/fd/1
  set -m
  (
    trap - INT QUIT # Bash has a background command ignore these signals, which a hook does not.
    echo "group $BASHPID"
    exec </dev/null >&2
    "$@"
    exit
  ) &
  set +m
  wait $! 2>/dev/null
  echo "exit $?"
}

end_group() {
  local tries=50
  kill -TERM -- "-$1"
  while ((tries--)) && kill -0 -- "-$1"; do sleep 0.1; done
  kill -KILL -- "-$1"
} 2>/dev/null

# Runs a command, and sets `ending` to `exit STATUS`, `held REASON` or `limit`. In the last two cases
# it ends all of the command's processes, or each retry would add more.
# No limit applies to deferred events, and it starts anew after them.
limited() {
  local pipe group report patience=(-t "$limit")
  exec {pipe}< <(run_in_group "$@")
  ending=limit
  while read -r -u "$pipe" "${patience[@]}" report; do
    case $report in
    group\ *) group=${report#* } ;;
    'deferred running') patience=() ;;&
    'deferred done') patience=(-t "$limit") ;;&
    deferred\ *) [[ -e $ticket.begun ]] && echo "kicker-deferred: ${report#* }" >>"$ticket.begun" ;;
    exit\ * | held\ *) ending=$report && break ;;
    esac
  done
  case $ending in
  held\ *) kill -KILL -- "-$group" 2>/dev/null ;;
  limit) end_group "$group" ;;
  esac
}

# Sets `output` and `ending`, and sets `trouble` unless the command succeeds. Reading ends with the
# command and not with its pipe, which a background child may keep.
run() {
  local end="kicker-exit-${ticket##*/}"
  output=$(
    {
      limited "$@"
      printf '\n%s %s\n' "$end" "$ending"
    } 2>&1 | LC_ALL=C sed "/^$end /q" | tail -c 65536
  )
  ending=${output##*"$end" } trouble=
  output=${output%"$end"*}
  if [[ $ending == limit ]]; then
    trouble="the handler was ended at its limit of $limit s" output=
  elif [[ $ending != 'exit 0' ]]; then
    trouble="the charm exited with status ${ending#exit }"
  fi
}

last_line() {
  grep --text . <<<"$output" | tail -n 1
}

# The daemon withdraws a kick by deleting its ticket and then looking for our mark. We leave the
# mark and then look for the ticket, so at least one of us sees the other.
take_ticket() {
  # Other users may be able to enter the folder, and the mark will hold why a kick failed.
  [[ ! -e $ticket.begun ]] && (umask 077 && : >"$ticket.begun") 2>/dev/null || return
  # Every daemon on the machine reads this, to tell whether a kick runs.
  echo "kicker-began: $$ ${EPOCHREALTIME/[.,]/} $mode" >>"$ticket.begun"
  [[ -e $ticket ]] && return
  rm -f -- "$ticket.begun"
  return 1
}

kick() {
  take_ticket || hold 'the kick was withdrawn'
  [[ -e .juju-deploying ]] && hold 'the charm is being refreshed'
  admit
  handle
}
