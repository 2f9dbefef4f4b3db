# shellcheck shell=bash
# Runs a hook with `guard` bound over the programs that start and stop services, and ends it at the
# guard's first refusal. It is started in a new mount namespace, by the leader of its process group.
#
# Usage: run_guarded.sh NOTES COMMAND...
# It waits for the end of descriptor 3, and then runs nothing if NOTES.held exists. It creates
# NOTES.guarded as the hook begins, and NOTES.refused if it ends the hook.

notes=$1 guard=${BASH_SOURCE[0]%/*}/guard
shift

# The real programs stay within the guard's reach, on a file system that only this namespace sees.
# It is under /usr because snap complains on stderr anywhere else, and /usr may be read-only. So it
# covers a folder that every Debian and Ubuntu has, and that no server uses.
folder=/usr/local/games

bind_guard() {
  local name path covered=()
  mount --no-mtab --types tmpfs --options mode=755,X-mount.mkdir kicker "$folder" || return
  mkfifo --mode=666 "$folder/refusals" &
  for name in systemctl service snap dpkg mount umount pkill killall; do
    for path in {/usr,}/{,s}bin/"$name"; do
      [[ -e $path ]] || continue
      : >"$folder/$name.real"
      echo "$path $folder/$name.real none bind"
      echo "${guard// /\\040} $path none bind"
      covered+=("$path")
      break
    done
  done >"$folder/fstab"
  mount --no-mtab --all --fstab "$folder/fstab" && wait $! || return
  for path in "${covered[@]}"; do
    [[ $path -ef $guard ]] || return
  done
}

# `su` and `timeout` leave the process group, and a confined snap leaves the namespace, so both are
# ended. Older processes go first, or a parent could go on after the end of its child.
end_hook() {
  local process pid pids rounds=10
  while ((rounds--)); do
    pids=()
    for process in /proc/[0-9]*; do
      pid=${process#/proc/}
      [[ $process/ns/mnt -ef /proc/self/ns/mnt ]] && ((pid != BASHPID && pid != $$)) && pids[pid]=$pid
    done
    kill -KILL "${pids[@]}" || break
  done
  kill -KILL -- "-$PPID"
} 2>/dev/null

# `end_hook` kills all in this namespace, so it must be known to be a new one.
[[ -e /proc/$PPID/ns/mnt && ! /proc/self/ns/mnt -ef /proc/$PPID/ns/mnt ]] || exit 1
LC_ALL=C bind_guard || exit
read -r -u 3
exec 3<&-
[[ ! -e $notes.held ]] && : >"$notes.guarded" || exit
trap ': >"$folder/ended"' EXIT

exec {refusals}<>"$folder/refusals"
{
  read -r -u "$refusals" refused && [[ $refused ]] || exit 0
  (umask 077 && echo "$refused" >"$notes.refused")
  end_hook
} &

"$@" {refusals}>&-
status=$?
echo >&"$refusals"
wait
exit $status
