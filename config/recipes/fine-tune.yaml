# The shipped thermal model, adapted to your own labelled flights. Their classes may be new.
name: fine-tuned
camera: {kind: thermal}
model: {variant: medium, start_from: thermal}
augmentation: {crop_px: 256}
schedule: {steps: 1500, batch: 16, learning_rate: 0.001}
experts: {split: 2xaltitude@backbone, bands_by: objects}
