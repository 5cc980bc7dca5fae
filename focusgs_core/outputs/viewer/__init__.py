"""Splats in the browser. This package needs the extra `view`."""
