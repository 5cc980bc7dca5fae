# New heads on the shipped depth prior, at a cost that a CPU can bear.
model:
  prior: {starts_from: onboard, frozen: true, training_noise: 0.13}
loop: {steps: 1200, learning_rate: 2.0e-3, warmup_steps: 50, ema_decay: 0.99}
loss:
  input_views: 0.1
  max_input_views: 2
  novel_views: 1
  l1: 0
  log_mse: 1
  ssim: 3
  # These are a few pixels in a hundred. Unless they count for more, training may fade the completion out altogether.
  disoccluded: 400
  lpips: 3
  lpips_window: [80, 128]
  rendered_depth: 0.5
  depth: 0
  # This term would have the completion copy the visible edges, where the base already has them.
  completion: 0
  warp_m: 2.5
data: {max_novel_views: 3, reach_m: 4.5}
