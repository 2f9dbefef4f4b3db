#!/bin/sh
# Dumps every database, and tells the charm. cron runs it as postgres.
set -eu
umask 077
cd /var/lib/postgresql
pg_dumpall --file backup.sql.new
mv backup.sql.new backup.sql
/usr/local/bin/kicker notify backup time="$(date --utc +%FT%RZ)"
