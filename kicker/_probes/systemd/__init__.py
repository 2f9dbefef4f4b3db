"""The Service and Snap probes, and what they and `workload` read from systemd and snapd.

How a unit is, with no I/O. Start here.
    conditions         the rules: whether a unit runs, has failed or keeps restarting
    restarts           counts automatic restarts, for the last of those
    unit               what is known of one unit, kept up to date from systemd's signals

What each kind adds to the rules.
    service            the Service probe: umbrellas and templates
    one_shot           whether its unit is a one-shot, and where its runs are learnt from
    runs               what those runs came to
    expected           instances and snap services that are not enabled, but would be missed
    note_keeper        stores those and the runs
    snap               the Snap probe
    snap_services      which of a snap's services must run

Where the facts come from.
    named_units        follows given units, with their instances and parts; `wake_on` uses it too
    unit_queries       the questions that are put to systemd
    shared_connection  the daemon's connection to systemd: hands out signals, and reconnects
    bus                calls and replies on D-Bus
    journal            runs that systemd has forgotten
    snapd              snapd's API
    start_calls        for the pacer: sees other programs ask systemd to start a unit
"""
