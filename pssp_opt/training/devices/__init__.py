"""GPUs and CPUs: discovery, memory, numerical precision and CUDA graphs."""
