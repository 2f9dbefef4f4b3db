name: cos-agent
type: charm
subordinate: true
summary: Hands what it gets over cos_agent to the machine's Prometheus.
description: Stands in for grafana-agent and opentelemetry-collector, and has their two endpoints.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
requires:
  juju-info:
    interface: juju-info
    scope: container
  cos-agent:
    interface: cos_agent
    scope: container
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
