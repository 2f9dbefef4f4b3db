"""The Workload probe: finds the services of a machine, and learns what is normal for them.

probe     joins the parts below, and decides when to give a reading
filter    which services may belong to the workload, by name (system_services.txt)
member    whether one of those does belong, and should run
memory    which are expected over restarts and reboots
finder    follows every service that the filter admits
queries   the questions that only the finder asks systemd
summary   puts it all into one reading
vitals/   what the kernel shows of the services that run
"""
