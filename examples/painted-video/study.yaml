# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: painted-video
model: facebook/dinov2-small
task: video
description: >-
  DINOv2's features, painted over a clip that streams through it two frames at a time.
  Footage: Big Buck Bunny, © 2008 Blender Foundation (bigbuckbunny.org), CC BY 3.0.
workload: paint.py:generate
usage: python play.py painted.mp4 --reach {reach} --reuse {reuse}
settings: {chunk: 2, reach: 3, reuse: 1}
warmup: 1
steps: 4
check_steps: 9  # so that it sees the rabbit move
fps: 12
candidates:
  - name: light-decoder
    set: {reach: 1}
    kind: approximate
    changes: decoder
    pins: [features]
    approved: This example accepts any change that stays within the default limits.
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
