"""Who is at work on the machine: a kick, a charm, or a package manager."""
