# The recorder's parameters, at their defaults. Copy this file, and pass it as params_file:=...
# docs/recorder-node.md and docs/telemetry.md describe them all.
/**:
  ros__parameters:
    output: ~/uav_recordings
    flight_name: flight
    start_on: arming          # arming, launch or service
    min_free_mb: 500
    jpeg_quality: 95          # For raw 8-bit frames. Others are stored without loss.

    dataset_rate_hz: 1.0
    prelabels: false          # true needs the detector node.

    autopilot: auto           # auto, px4, ardupilot, px4_dds or none
    mavros_prefix: /mavros
    px4_prefix: /fmu/out      # For px4_dds.
    request_streams: true
    light: auto               # auto, day or night

    mount: gimbal             # gimbal, or fixed to the airframe
    mount_pitch_deg: 0.0      # For a fixed camera: 90 is straight down.
    camera_delay_s: 0.0
    field_of_view_deg: 0.0    # 0 takes the lens from camera_info.
