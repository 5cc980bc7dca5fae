# Most of what a new rig costs is depth error, so the prior learns too.
model:
  prior: {frozen: false, training_noise: 0}
loop: {steps: 100000, max_minutes: 10, learning_rate: 2.0e-4, warmup_steps: 10, ema_decay: 0.98, weight_decay: 0}
loss: {mse: 2.0, lpips: 0, completion: 0, rendered_depth: 0}
data: {max_novel_views: 6}
