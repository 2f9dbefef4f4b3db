"""What the Canonical Observability Stack gets from a unit: a scrape job, rules and a dashboard."""
