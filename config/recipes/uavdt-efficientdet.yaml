# Kiefer et al., Table VIII.
name: uavdt-efficientdet
description: Vehicles in colour images from a drone.
licence: research only
credits:
  - Trained on UAVDT, recorded and labelled by Du et al.
camera: {kind: colour}
# The benchmark scores every vehicle as one class.
data: {single_class: car, memory_mb: 16384}
model:
  family: efficientdet
  variant: d0
  input_size: [1408, 768]
  conditioned: false
# As in the paper, telemetry only picks the expert, and every frame stays in its own domain.
augmentation:
  crop_px: 640
  zoom: [1, 1]
  telemetry_noise: 0
  missing_telemetry_share: 0
  wrong_telemetry_share: 0
schedule: {steps: 40000, batch: 16}
experts: {split: altitude@backbone}
