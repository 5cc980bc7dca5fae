"""A toolkit for numba kernels: explicit vectors, raw memory access, threads, and a cache that is never stale."""
