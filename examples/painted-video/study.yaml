# yaml-language-server: $schema=../../reportgen/starter/study.schema.json
name: painted-video
model: facebook/dinov2-small
task: video
description: >-
  DINOv2's features, painted over a clip that streams through it two frames at a time.
  Footage: Big Buck Bunny, © 2008 Blender Foundation (bigbuckbunny.org), CC BY 3.0.
workload: paint.py:generate
usage: python play.py painted.mp4 --reach {reach}
settings: {chunk: 2, reach: 3}
warmup: 1
steps: 8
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
