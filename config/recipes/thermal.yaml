# Train thermal-base.yaml first. This stage is short enough for a CPU.
name: thermal
description: People and vehicles in white-hot thermal images from a drone. Not for colour cameras.
licence: CC-BY-4.0
credits:
  - >-
    Trained on HIT-UAV (CC BY 4.0), recorded and labelled by Suo et al.,
    Scientific Data 10, 227 (2023).
camera: {kind: thermal, focal_px: 2050}
data:
  # One flight for each altitude band, of those that thermal-base and its teacher held out.
  held_out: [2021-01-15-day-70m, 2021-01-15-night-110m, 2021-01-19-night-120m]
model: {variant: small, start_from: ../../runs/thermal-base/bundle}
augmentation:
  crop_px: 256
  zoom: [0.6, 1.65]
  tone: 0.5
  near_object_share: 0.8
  class_balance: 0.5
  missing_telemetry_share: 0.15
schedule: {steps: 5500, batch: 12, learning_rate: 0.0008, checks: 1}
experts:
  split: altitude-pitch@backbone
  edges: {altitude: [85, 115], pitch: [65]}
  schedule: {steps: 240, learning_rate: 0.0003, checks: 2}
