# Pruned from thermal-large. It takes about 90 minutes on one CPU core.
name: thermal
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
model: {variant: medium, start_from: thermal-large, teacher: thermal-large, frozen_stages: 1}
augmentation:
  crop_px: 256
  zoom: [0.6, 1.65]
  tone: 0.7
  near_object_share: 0.8
  class_balance: 0.5
  spliced_share: 0.35
  missing_telemetry_share: 0.15
schedule: {steps: 2600, batch: 16, learning_rate: 0.0012, checks: 1}
experts:
  split: altitude@backbone
  edges: {altitude: [85, 115]}
  schedule: {steps: 250, learning_rate: 0.00015, checks: 1}
refit: {steps: 8000, learning_rate: 0.001}
