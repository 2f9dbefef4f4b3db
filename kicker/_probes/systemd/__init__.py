"""The Service, Snap and Workload probes, and what they read from systemd and snapd.

How a unit is, with no I/O. Start here.
    conditions         the rules: whether a unit runs, has failed or keeps restarting
    restarts           counts automatic restarts, for the last of those
    unit               what is known of one unit, kept up to date from systemd's signals

What each kind adds to the rules.
    service            the Service probe: umbrellas and templates
    snap               the Snap probe
    snap_services      which of a snap's services must run
    workload           the Workload probe
    workload_filter    which services may belong to the workload, by name (system_services.txt)
    workload_member    whether one of those does belong, and should run

Where the facts come from.
    named_units        follows given units, with their instances and parts; `wake_on` uses it too
    workload_finder    follows every service that the filter admits
    unit_queries       the questions that both ask systemd
    workload_queries   those that only the finder asks
    shared_connection  the daemon's connection to systemd: hands out signals, and reconnects
    bus                calls and replies on D-Bus
    snapd              snapd's API
    start_calls        for the pacer: sees other programs ask systemd to start a unit
"""
