# Basler cameras on pylon_ros2_camera. Written from the driver's source; not run on hardware.
#
# On the driver, set image_encoding: mono8 or mono16, gamma: 1.0, no binning, camera_info_url and camera_frame.
# Trigger both cameras from one line. Images come on <node>/image_raw; a mosaic may be labelled bayer_rggb16.
/**/stereo_node:
  ros__parameters:
    sensor: mono  # color for an IMX250MYR
    bit_depth: 16  # the driver shifts 12 bits to the top
    max_stamp_offset_s: 0.02  # stamped by the host before the grab
/**/reconstruction_node:
  ros__parameters:
    sensor: mono
    bit_depth: 16
    max_stamp_offset_s: 0.02
