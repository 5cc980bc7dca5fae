# Nothing to download, so no LPIPS.
loop: {steps: 200, learning_rate: 3.0e-3, warmup_steps: 5, backbone_rate_share: 1}
loss: {lpips: 0, completion: 0.05, completion_lpips: 0}
data: {max_novel_views: 6}
