"""From a street and a camera to colour and depth, in single-threaded numba kernels."""
