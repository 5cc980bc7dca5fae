# 6 x 224 x 400 base Gaussians and 60,000 queries: 597,600 in all.
prior: {starts_from: onboard, frozen: true}
encoder: {resnet: microsoft/resnet-50, widths: [128, 256, 512], attention_blocks: 2}
head: {depth_freedom: 1.0}
completion: {queries: 60000, blocks: 4, channels: 64}
