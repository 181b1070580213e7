# RetinaFace on one CPU core, for a part of WIDER FACE. Its licence keeps the result from sale.
name: wider-face
description: Faces in colour photographs.
licence: non-commercial
credits:
  - Trained on WIDER FACE, collected and labelled by Yang, Luo, Loy and Tang.
camera: {kind: colour}
data: {held_out: [1--Handshaking], memory_mb: 3072}
model: {family: retinaface, variant: mobilenet-0.25, input_size: [1024, 768], conditioned: false}
augmentation: {crop_px: 128, zoom: [0.25, 1.3], near_object_share: 0.9, tone: 0.5}
schedule: {steps: 6000, batch: 16, checks: 2}
