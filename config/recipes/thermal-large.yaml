name: thermal-large
description: People and vehicles in white-hot thermal images from a drone. Not for colour cameras.
licence: CC-BY-4.0
credits:
  - >-
    Trained on HIT-UAV (CC BY 4.0), recorded and labelled by Suo et al.,
    Scientific Data 10, 227 (2023).
camera: {kind: thermal, focal_px: 2050}
data:
  # Every altitude band, by day and by night. None holds other_vehicle, which training cannot spare.
  held_out:
    - 2021-01-14-night-90m
    - 2021-01-15-day-70m
    - 2021-01-15-night-110m
    - 2021-01-19-night-120m
    - 2021-01-20-night-70m
    - 2021-01-21-day-110m
model: {variant: large}
augmentation: {crop_px: 384, tone: 1.4}
schedule: {steps: 14000, batch: 48, learning_rate: 0.002, checks: 4}
experts:
  split: altitude@backbone
  edges: {altitude: [85, 115]}
  schedule: {steps: 600, batch: 48, learning_rate: 0.0002}
