name: seadronessee
description: Swimmers and boats in colour images from a drone over open water.
licence: CC0-1.0
credits:
  - Trained on SeaDronesSee (CC0), recorded and labelled by Varga, Kiefer, Messmer and Zell.
camera: {kind: colour}
data: {oversample: 0.5, memory_mb: 16384}
model: {variant: large, input_size: [1920, 1088]}
augmentation: {crop_px: 512}
schedule: {steps: 30000, batch: 32, learning_rate: 0.002}
experts: {split: 3xaltitude-pitch@backbone, bands_by: objects}
