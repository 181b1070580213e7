# Experts need the domain labels: see dataset import --domains.
name: visdrone
description: People and vehicles in colour images from a drone.
licence: research only
credits:
  - Trained on VisDrone, recorded and labelled by Zhu et al.
camera: {kind: colour}
data: {memory_mb: 16384}
model: {variant: large, input_size: [1408, 1056]}
augmentation: {crop_px: 512}
schedule: {steps: 30000, batch: 32}
experts: {split: altitude-pitch-light@backbone}
