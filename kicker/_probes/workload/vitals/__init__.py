"""What the kernel shows of running services: ports, queues, freezes, disks and addresses.

`vitals` runs the checks. Each `*_check` reads the kernel, and passes what it finds to rules that
do no I/O: `ports`, `queues`, `freezes`, `file_systems` and `addresses`.
"""
