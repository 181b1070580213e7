# Luo et al., section III.A: 200 epochs of 4,001 frames. The experts by pitch are ours.
name: drone-lams
description: Faces in colour images from a drone.
licence: unknown
credits:
  - Trained on Drone LAMS, collected and labelled by Luo, Chen and Ma.
camera: {kind: colour}
data: {memory_mb: 16384}
model: {family: retinaface, variant: mobilenet-0.25, input_size: [1920, 1088], conditioned: false}
augmentation: {crop_px: 640}
schedule:
  optimiser: sgd
  steps: 12500
  batch: 64
  learning_rate: 0.01
  weight_decay: 0.0005
  patience: 10
experts: {split: pitch@backbone}
