# RealEstate10K has no depth. The paper gives no recipe for it, so this is the nuScenes one at a larger batch.
loop:
  steps: 300000
  batch_size: 4
  learning_rate: 1.0e-4
  warmup_steps: 2000
  final_rate_share: 0.1
  checkpoint_minutes: 15
loss: {completion_depth: 0, rendered_depth: 0, depth: 0}
data: {depth: none}
