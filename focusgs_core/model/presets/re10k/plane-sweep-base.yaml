# The plane-sweep base alone, to measure what completion adds to it.
extends: re10k/plane-sweep
completion: {queries: 0}
