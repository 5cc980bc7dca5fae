"""Splat files, message payloads, pictures and video."""
