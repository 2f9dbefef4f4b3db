"""What the kernel shows of the workload: ports, queues, freezes, file systems and addresses."""
