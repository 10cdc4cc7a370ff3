# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: latent-walk
model: google/ddpm-cifar10-32
task: video generation
description: A walk through the model's noise, two frames a chunk, steadied by a rolling cache of four frames.
workload: walk.py:generate
settings:
  device: cpu
  dtype: float32
  channels_last: false
  denoise_steps: 10
  reuse: 1
  reuse_from: 0
  chunk: 2
  window: 4
  reset_at: 7
  seed: 3
warmup: 1
steps: 7
fps: 6
timeout_s: 180
candidates:
  - name: channels-last
    set: {channels_last: true}
    why: Convolutions dominate a step, and in this layout their inputs need no reordering.
    learned: The output is the same. The gain depends on the CPU, and some gain nothing, so measure it on each.
  - name: bf16
    set: {dtype: bfloat16}
    kind: approximate
    why: Convolutions are bound by compute, and recent CPUs multiply bfloat16 natively.
    approved: This example accepts any change that stays within the default limits.
    learned: The gain needs native bfloat16. On a CPU without that, it is slower than float32, and on some the run times out.
  - name: reuse-features
    set: {reuse: 2}
    kind: approximate
    changes: cache
    why: Deep features change slowly, so every second denoising step can skip the inner blocks.
    learned: The gain is real, but with so few denoising steps the features are too old, and frames lose their detail.
  - name: reuse-late
    set: {reuse: 2, reuse_from: 5}
    kind: approximate
    changes: cache
    why: Early denoising steps settle the picture, so old features should do less harm in the late ones.
    approved: This example accepts any change that stays within the default limits.
    learned: PSNR, SSIM and MAE now pass, and only sharpness shows that the frames are still too soft.
  - name: half-steps
    set: {denoise_steps: 5}
    kind: approximate
    why: Time is proportional to the number of denoising steps.
    learned: The fastest candidate is also the blurriest. Sharpness shows that more clearly than PSNR does.
  - name: keep-cache
    set: {clear_on_reset: false}
    changes: cache
    why: Keeping the rolling cache through a reset would save filling it again.
    learned: The old scene bleeds into the new one. The score over the whole clip passes, and hides it.
  - name: cuda
    set: {device: cuda}
    requires: {cuda: true}
    why: The same model on a GPU.
