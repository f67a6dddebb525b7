"""A module per remedy. Each has `propose(situation, needs) -> Plan`, and leaves permission to the planner."""
