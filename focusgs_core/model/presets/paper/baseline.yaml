# Row (a): base Gaussians alone, with no depth prior. The head finds depth from a start at 10 m.
extends: paper
prior: {kind: none, network: null, starts_from: null}
head: {depth_freedom: 3.5}
completion: {queries: 0}
