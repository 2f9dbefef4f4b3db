"""Files, disks and certificates, and the inotify instance that follows paths."""
