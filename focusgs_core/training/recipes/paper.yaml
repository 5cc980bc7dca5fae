# The paper gives the terms, AdamW, cosine decay and 100,000 steps on two GPUs. The numbers are Omni-Scene's.
loop:
  steps: 100000
  batch_size: 2
  learning_rate: 1.0e-4
  warmup_steps: 1000
  final_rate_share: 0.1
  checkpoint_minutes: 15
loss:
  lpips: 0.05
  completion: 1.0
  completion_lpips: 0.05
  completion_depth: 0.01
  rendered_depth: 0
  depth: 0.01  # not in the paper: it lets measured depth correct our prior, which is far smaller than Metric3D
data: {mask_boot: false}
