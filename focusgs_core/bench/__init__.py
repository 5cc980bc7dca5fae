"""The measurements behind `focusgs bench`."""
