"""The lists of services in a Workload reading's data."""

# Worst first, each with what `kicker discover` says of a service in it.
PROBLEMS = {
    'failed': 'has failed',
    'stopped': 'is not running',
    'stopping': 'is stopping',
    'starting': 'is starting',
}
LISTS = (*PROBLEMS, 'running')
