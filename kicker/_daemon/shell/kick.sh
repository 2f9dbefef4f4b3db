# shellcheck shell=bash
# What Juju's agent runs for a kick: in the charm folder, holding the machine lock.
# The daemon sets `ticket`, `limit` and `mode` above this text, and adds `admit` and `handle` and a call
# of `kick` below it.

hold() {
  echo "kicker-held: $1"
  exit 0
}

# The rules of `_secrets.redact`, for what reaches Juju's log without passing the daemon. sed has no
# lookahead, so a newline is put into the ordinary words while secret names are sought.
without_secrets() {
  local name='[^ \t=&?]*' words='pass|token|secret|key|credential|signature' quotes=\'\"
  LC_ALL=C sed -E -e 's#://([^/ \t]*|[^/ \t:[]*:([0-9]*[^0-9/ \t@",]|/)[^ \t@",]*)@#://***@#g' \
    -e 's#(p)(ass(ive|through))|(t)(okeniz)|(k)(ey(space|word|board|stone|cloak))#\1\4\6\n\2\5\7#gI' \
    -e "s#([?&]$name($words)$name=)([^& \t$quotes]|[$quotes]+[a-z0-9])+#\1***#gI" -e 's#\n##g'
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

# Takes an exit status, and when the command began. 137 is for a command that ignored SIGTERM, and
# uutils gives 125 for one that did not.
has_timed_out() {
  [[ $1 == 12[45] || $1 == 137 ]] && ((SECONDS - $2 >= limit))
}

# Runs a command in a process group of its own, all of which is ended at the limit. `timeout` alone
# would spare a child that ignores SIGTERM, and each retry would add another.
limited() {
  local began=$SECONDS group alive status tries=20
  # Bash has a background command ignore these signals, which a hook does not.
  (trap - INT QUIT && exec "$timeout" --kill-after=5 "$limit" "$@") </dev/null &
  group=$!
  # The --kill-after of uutils 0.0.30 kills nothing, which would hold the machine lock for good.
  exec {alive}> >(read -r -t $((limit + 6)) || (($? <= 128)) || kill -KILL -- -$group)
  wait $group
  status=$?
  exec {alive}>&-
  if has_timed_out $status $began; then
    while ((tries--)) && kill -0 -- -$group; do sleep 0.1; done
    kill -KILL -- -$group
  fi 2>/dev/null
  return $status
}

# Sets `output`, and sets `trouble` unless the command succeeds. Reading ends with the command and
# not with its pipe, which a background child may keep.
run() {
  local end="kicker-exit-${ticket##*/}" began=$SECONDS status
  output=$(
    {
      limited "$@"
      printf '\n%s %d\n' "$end" $?
    } 2>&1 | LC_ALL=C sed "/^$end /q" | tail -c 65536
  )
  status=${output##* } trouble=
  output=${output%"$end"*}
  if has_timed_out "$status" $began; then
    trouble="the handler was ended at its limit of $limit s" output=
  elif [[ $status != 0 ]]; then
    trouble="the charm exited with status $status"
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
