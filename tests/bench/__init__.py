"""Benchmarks: redferry and its peers take turns on the same data. tests/bench/run starts them."""
