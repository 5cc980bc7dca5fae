# Row (b): base Gaussians alone, started from the depth prior.
extends: paper
completion: {queries: 0}
