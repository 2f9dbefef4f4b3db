# %%juju_topology%% becomes the matchers for one application.

- alert: KickerDaemonDown
  expr: up{exporter="kicker",%%juju_topology%%} == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The kicker daemon of {{ $labels.juju_unit }} does not answer.
    description: Changes on its machine do not reach Juju. Run "sudo kicker status" there.

# Whoever pauses kicks is at work on the machine.
- alert: KickerWorkloadDown
  expr: >-
    kicker_workload_down{%%juju_topology%%} == 1
    unless ignoring (target) kicker_paused{%%juju_topology%%} == 1
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: The workload of {{ $labels.target }} is down.
    description: On its machine, "sudo kicker status" names the fault, and "sudo kicker history" says why.

- alert: KickerKicksFailing
  expr: kicker_kicks_failing{%%juju_topology%%} == 1
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: Kicks of {{ $labels.target }} are failing.
    description: Its status may be stale. "sudo kicker status" on its machine shows the error.

# A pause holds changes back on purpose, and has an alert of its own.
- alert: KickerChangeUndelivered
  expr: >-
    kicker_undelivered_age_seconds{%%juju_topology%%} > 300
    unless ignoring (target) kicker_paused{%%juju_topology%%} == 1
  labels: {severity: warning}
  annotations:
    summary: A change has waited {{ $value | humanizeDuration }} to reach {{ $labels.target }}.
    description: Its status may be stale. "sudo kicker status" on its machine says what holds it up.

- alert: KickerPaused
  expr: kicker_paused{%%juju_topology%%} == 1
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: The kicks of {{ $labels.juju_unit }} have been paused for an hour.
    description: To deliver what has waited, run "sudo kicker resume" on its machine.

# A watch that the charm gives as None is unknown for as long as the charm has no use for it.
- alert: KickerWatchUnknown
  expr: kicker_watch_state{state="unknown",kind!="none",%%juju_topology%%} == 1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The watch {{ $labels.watch }} of {{ $labels.juju_unit }} cannot get a reading.
    description: Changes of what it watches go unseen. "sudo kicker status" on its machine says why.

# One burst of changes leaves the window before the alert can fire.
- alert: KickerWatchFlapping
  expr: increase(kicker_watch_changes_total{%%juju_topology%%}[10m]) > 6
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The watch {{ $labels.watch }} of {{ $labels.juju_unit }} keeps changing.
    description: Each change can cost a hook. "sudo kicker log" on its machine lists them.
