# UAVDT's own domain labels give the experts their bands.
name: uavdt
description: Vehicles in colour images from a drone.
licence: research only
credits:
  - Trained on UAVDT, recorded and labelled by Du et al.
camera: {kind: colour}
# The benchmark scores every vehicle as one class.
data: {single_class: car, memory_mb: 16384}
model: {variant: large, input_size: [1024, 544]}
augmentation: {crop_px: 384}
schedule: {steps: 20000, batch: 48}
experts: {split: altitude-pitch-light@backbone}
