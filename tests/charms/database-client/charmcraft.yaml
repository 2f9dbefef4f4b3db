name: database-client
type: charm
summary: Shows in its status the endpoint that the PostgreSQL example publishes.
description: It only reads the relation.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
requires:
  database:
    interface: example_endpoint
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
