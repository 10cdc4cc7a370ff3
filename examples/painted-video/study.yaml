# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: painted-video
model: facebook/dinov2-small
task: video
description: >-
  DINOv2's features, painted over a clip that streams through it two frames at a time.
  Footage: Big Buck Bunny, © 2008 Blender Foundation (bigbuckbunny.org), CC BY 3.0.
workload: paint.py:generate
usage: python play.py painted.mp4 --attention {attention} --reach {reach} --reuse {reuse} --overlap {overlap} --int8 {int8}
settings: {chunk: 2, attention: eager, overlap: false, reach: 3, reuse: 1, int8: false}
warmup: 1
steps: 11
check_steps: 11  # so that a shortened run still sees the rabbit move
budget_s: 840
fps: 12
candidates:
  - name: fused-attention
    set: {attention: sdpa}
    changes: attention
    why: With 647 patches a frame, the attention matrices are large, and a fused kernel never stores them.
    learned: The gain is in the network, and the output differs only by rounding.
  - name: overlap
    set: {overlap: true}
    why: The next chunk can be read from the file while this one is in the network.
    learned: Reading is about 1% of a step, so there was little to hide, and the network already uses both cores.
  - name: light-decoder
    set: {reach: 1}
    kind: approximate
    changes: decoder
    pins: [features]
    why: The far patches are four fifths of the decoder's work, and weigh little.
  - name: no-edges
    set: {reach: 0}
    kind: approximate
    changes: decoder
    pins: [features]
    why: The lightest decoder of all gives each pixel its own patch's colour.
    learned: The patches show as blocks, and the seam check finds their edges.
  - name: reuse
    set: {reuse: 2}
    kind: approximate
    class: feature-caching
    why: Neighbouring frames are alike, so the second of each pair can have the features of the first.
    learned: The averages pass. Only the patch check sees the colours lag where the rabbit moves.
  - name: int8
    set: {int8: true}
    class: quantization
    why: Most of the network's time is in linear layers.
