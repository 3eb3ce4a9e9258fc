"""A real control plane on loopback, with fake nodes, for the tests, the demo and the benchmarks."""
