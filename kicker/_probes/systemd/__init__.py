"""Services, snaps and the workload, as systemd and snapd report them."""
