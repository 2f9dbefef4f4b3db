#!/bin/sh
# Dumps every database, and tells the charm. cron runs it as postgres, with the unit's name.
set -eu
umask 077
cd /var/lib/postgresql
pg_dumpall --file backup.sql.new
mv backup.sql.new backup.sql
/usr/local/bin/kicker notify --unit "$1" backup time="$(date --utc +%FT%RZ)"
