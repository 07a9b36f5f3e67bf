"""Simulated plants, brokers and rigs that the tests and the benchmarks share."""
