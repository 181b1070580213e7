# The 4K frames keep every pixel, and training sees crops of them.
name: peopleongrass
description: People in colour images from a drone.
licence: unknown
credits:
  - Trained on PeopleOnGrass, recorded and labelled by Kiefer, Messmer and Zell.
camera: {kind: colour}
data: {memory_mb: 16384}
model: {variant: large, input_size: [3840, 2176]}
augmentation: {crop_px: 512}
schedule: {steps: 20000, batch: 32}
experts: {split: 3xaltitude@backbone}
