"""The Workload probe: finds the services of a machine, and learns what is normal for them."""
