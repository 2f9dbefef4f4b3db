"""What a unit learns from Juju and tells other units: relation data, goal-state, addresses."""
