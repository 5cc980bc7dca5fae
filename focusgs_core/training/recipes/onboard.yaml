# New heads on the shipped depth prior.
model:
  prior: {starts_from: onboard, frozen: true}
loop: {steps: 5000, learning_rate: 1.0e-3}
loss: {completion: 0.05}
data: {max_novel_views: 6}
