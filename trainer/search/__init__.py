"""The search strategies that tune the networks."""
