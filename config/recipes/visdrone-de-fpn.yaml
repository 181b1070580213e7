# Kiefer et al., Tables II to IV. For their other rows, set experts.split.
name: visdrone-de-fpn
description: People and vehicles in colour images from a drone.
licence: research only
credits:
  - Trained on VisDrone, recorded and labelled by Zhu et al.
camera: {kind: colour}
data: {memory_mb: 16384}
model:
  family: faster-rcnn
  variant: resnext101-fpn
  input_size: [1408, 1056]
  conditioned: false
# As in the paper, telemetry only picks the expert, and every frame stays in its own domain.
augmentation:
  crop_px: 640
  zoom: [1, 1]
  telemetry_noise: 0
  missing_telemetry_share: 0
  wrong_telemetry_share: 0
schedule: {steps: 60000, batch: 8}
experts: {split: altitude-angle-time@4}
