# Kiefer et al., Table IX. For its other row, set experts.split to 3xaltitude@backbone.
name: peopleongrass-efficientdet
description: People in colour images from a drone.
licence: unknown
credits:
  - Trained on PeopleOnGrass, recorded and labelled by Kiefer, Messmer and Zell.
camera: {kind: colour}
data: {memory_mb: 16384}
model:
  family: efficientdet
  variant: d0
  input_size: [1408, 800]
  conditioned: false
# As in the paper, telemetry only picks the expert, and every frame stays in its own domain.
augmentation:
  crop_px: 640
  zoom: [1, 1]
  telemetry_noise: 0
  missing_telemetry_share: 0
  wrong_telemetry_share: 0
schedule: {steps: 30000, batch: 16}
experts: {split: 6xaltitude@backbone}
