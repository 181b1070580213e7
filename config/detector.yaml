# The detector's parameters, at their defaults. Copy this file, and pass it as params_file:=...
# docs/detector-node.md, docs/scaling.md, docs/telemetry.md and docs/sightings.md describe them all.
/**:
  ros__parameters:
    model: thermal
    # threshold: 0.3          # Unset, it is the model's own.
    backend: auto             # auto, openvino, onnxruntime, tensorrt or torch
    precision: auto           # auto, float32, float16 or int8
    black_hot: false
    use_class_names: false

    scaling: auto             # auto, whole, tiles or economy
    max_tiles: 64
    budget_ms: 0.0            # With economy. 0 sets no limit.

    autopilot: auto           # auto, px4, ardupilot, px4_dds or none
    mavros_prefix: /mavros
    px4_prefix: /fmu/out      # For px4_dds.
    request_streams: true
    light: auto               # auto, day or night

    mount: gimbal             # gimbal, or fixed to the airframe
    mount_pitch_deg: 0.0      # For a fixed camera: 90 is straight down.
    camera_delay_s: 0.0
    field_of_view_deg: 0.0    # 0 takes the lens from camera_info.

    sightings_folder: ~/uav_sightings   # GeoJSON, KML and crops. "" writes none.
    send_status_text: false             # Tell the ground station of each new sighting.
    allow_gimbal_pointing: false        # Offer the service look_at_sighting.
