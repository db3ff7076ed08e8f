# FLIR cameras on spinnaker_camera_driver. Written from the driver's source; not run on hardware.
#
# On the driver, set pixel_format: Mono8 or Mono16 (it publishes no Polarized* format), gamma_enable: false,
# isp_enable: false, and a calibration URL. Trigger both cameras from one line. Run both in one process:
# spinnaker_synchronized_camera_driver also gives a pair one stamp. Images come on <camera>/image_raw.
/**/stereo_node:
  ros__parameters:
    sensor: mono  # color for an IMX250MYR, with pixel_format BayerRG8 or BayerRG16
    bit_depth: 16
    max_stamp_offset_s: 0.02  # the plain driver stamps on arrival
/**/reconstruction_node:
  ros__parameters:
    sensor: mono
    bit_depth: 16
    max_stamp_offset_s: 0.02
