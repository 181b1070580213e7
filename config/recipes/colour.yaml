# A real-time model for your own labelled colour flights, from ImageNet weights.
name: colour
camera: {kind: colour}
model: {variant: large, input_size: [1280, 736]}
augmentation: {crop_px: 384}
schedule: {steps: 10000, batch: 32, learning_rate: 0.002}
experts: {split: 2xaltitude@backbone, bands_by: objects}
