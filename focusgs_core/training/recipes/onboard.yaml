# New heads on the shipped depth prior.
model:
  prior: {starts_from: onboard, frozen: true, training_noise: 0.13}
loop: {steps: 1500, learning_rate: 2.0e-3, warmup_steps: 50, ema_decay: 0.99}
# The completion term would have those Gaussians copy the visible edges, where the base already has them.
loss: {input_views: 1.5, novel_views: 1.0, l1: 0.5, mse: 3.0, lpips: 0, rendered_depth: 0.03, depth: 0.02, completion: 0}
data: {max_novel_views: 4, reach_m: 4.5}
