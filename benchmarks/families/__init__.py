"""The benchmarks, one module for each family of models."""
