# Any GenICam camera on camera_aravis2. Written from the driver's source; not run on hardware.
#
# On the driver, set PixelFormat: Mono8, Mono12 or Mono16, and a calibration URL. Trigger both cameras from one line;
# with PtpEnable the stamps are the cameras' own, and agree. Images come on <node>/image_raw.
/**/stereo_node:
  ros__parameters:
    sensor: mono  # color for an IMX250MYR; angles for PolarizedAngles_0d_45d_90d_135d_*
    bit_depth: 16  # the driver shifts Mono12 to the top; use 12 for PolarizeMono12, which it passes through
    max_stamp_offset_s: 0.02  # without PTP, stamped by the host
/**/reconstruction_node:
  ros__parameters:
    sensor: mono
    bit_depth: 16
    max_stamp_offset_s: 0.02
