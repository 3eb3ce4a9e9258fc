"""A real control plane on loopback, with fake nodes and a fake kubelet, for the tests, demo and benchmarks."""
