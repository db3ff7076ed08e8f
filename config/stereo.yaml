# Every parameter of stereo_node, at its default. Copy what you change into a file of your own, and pass it as params_file.
/**/stereo_node:
  ros__parameters:

    ## The cameras
    # mono: IMX250MZR mosaic; color: IMX250MYR mosaic; angles: four angle images, or Stokes planes; plain: ordinary camera; crossed: behind a level polarizer on the left and an upright one on the right
    sensor: "mono"
    # Bits in use in a 16-bit frame, from the lowest: 12 if white is 4095 (8 to 16)
    bit_depth: 16
    # The value of black, as a share of full scale (0.0 to 0.5)
    black_level: 0.0
    # The exponent that the camera applied, such as 0.45; 1 is linear (0.2 to 4.0)
    gamma: 1.0
    # Polarizer angles in degrees of the sensor's top-left 2x2 cell, row by row
    angle_layout: "90,45,135,0"
    # With sensor 'angles': the angles in degrees of the four channels, pages or tiles
    angle_order: "0,45,90,135"
    # The camera's angles run clockwise in the displayed image
    clockwise: false
    # With sensor 'angles': take four topics a camera, angle_000/image_raw to angle_135/image_raw
    angle_topics: false

    ## Input
    # The left calibration file, or one that holds both cameras; empty for the camera_info topics
    left_info: ""
    # The right calibration file, or OpenCV's second file
    right_info: ""
    # The outputs' frame; empty for the image's, or left_optical_frame if that is empty or a frame counter
    frame_id: ""
    # Of the image subscriptions; auto follows the publisher
    reliability: "auto"
    # Frames whose stamps differ by more are not a pair (0.0 to 1.0)
    max_stamp_offset_s: 0.01
    # Move each camera's stamps onto this computer's clock, for cameras that keep their own
    restamp: false
    # Whether the images are rectified already; auto goes by 'rect' in the topic's name (auto, raw, rectified)
    input_images: "auto"

    ## The network
    # Use polarization; without it the cameras are taken for ordinary ones
    polarization: true
    # Find glass with the pretrained prior; off is quicker, and misses much real glass
    prior: true
    # A folder with facebook/dinov2-small's model.safetensors; empty downloads it at first use
    prior_folder: ""
    # Images are scaled down to fit this size in pixels, and never up
    working_size: "640x512"
    # The network runs at no more than this size, and a larger working size refines its result
    matching_size: "640x512"
    # auto takes TensorRT on an NVIDIA GPU, else PyTorch on CUDA, else OpenVINO or ONNX Runtime on the CPU
    backend: "auto"
    # Of the learned features; on a CPU, float16 means bfloat16, or else an int8 prior (float16, float32)
    precision: "float16"
    # A weights file, or s2m2-s, -m, -l or -xl (non-commercial); empty for the bundled weights
    weights: ""

    ## Thresholds, which `ros2 param set` changes while the node runs
    # The nearest depth that is reported (0.01 to 1000.0)
    min_depth_m: 0.1
    # The farthest depth that is reported (0.01 to 1000.0)
    max_depth_m: 100.0
    # Pixels below this confidence get no depth (0.0 to 1.0)
    min_confidence: 0.5
    # Pixels above this probability are masked as glass (0.0 to 1.0)
    transparency_threshold: 0.5
    # Clouds and objects keep to this box in the left optical frame: x_min,x_max,y_min,y_max,z_min,z_max
    workspace_m: ""
    # Smaller patches of glass are masked, but are not objects (1 to 10000000)
    min_object_px: 150
    # How long a service waits for its frames (0.1 to 3600.0)
    capture_timeout_s: 10.0

    ## The rig's checks, which can also be changed while the node runs
    # Check the frames and the alignment, and give no depth where it would be wrong
    check_rig: true
    # Correct a camera that has been knocked; without this, such a rig gives no depth
    self_rectify: true

    ## The gripper, which can also be changed while the node runs
    # The widest gap between the pads (0.001 to 1.0)
    gripper_opening_m: 0.085
    # From the palm to a finger's tip (0.001 to 1.0)
    finger_length_m: 0.06
    # Of a finger, and the side of its square pad (0.001 to 1.0)
    finger_width_m: 0.02
    # Of a finger, in the closing direction (0.001 to 1.0)
    finger_thickness_m: 0.008
    # Of the palm, in the closing direction (0.001 to 1.0)
    palm_width_m: 0.11
    # Of the palm, along a finger's width (0.001 to 1.0)
    palm_thickness_m: 0.04
    # Of the palm, along the approach (0.001 to 1.0)
    palm_length_m: 0.06
    # The last, straight part of the approach, which must be free (0.0 to 1.0)
    approach_m: 0.05
    # The first, straight part of the way out with the glass, which must be free (0.0 to 1.0)
    retreat_m: 0.1
    # The direction x,y,z in the objects' frame that the arm best approaches in; empty for down
    approach_axis: ""
    # The largest angle between a grasp's approach and approach_axis (0.0 to 180.0)
    max_approach_angle_deg: 100.0
    # The gripper's joints in MoveIt's grasps, separated by commas; empty for no postures
    finger_joints: ""
    # Of each of those joints, when the pads touch
    finger_closed_position: 0.0
    # Of each of those joints, at the widest opening
    finger_open_position: 0.0425

    ## Objects in a fixed frame; all but the first two can be changed while the node runs
    # Take the camera's pose from tf2, in this frame; empty for the pose topic, if any
    world_frame: ""
    # Poses are of the left rectified view, like the points; off if they are of the physical camera
    pose_is_rectified: true
    # The objects/ topics keep to this box in the poses' frame: x_min,x_max,y_min,y_max,z_min,z_max
    world_workspace_m: ""
    # How long a glass is remembered while it is hidden or out of view (0.0 to 86400.0)
    object_memory_s: 60.0
    # How long space that was seen free from another pose counts as free (0.0 to 86400.0)
    free_space_memory_s: 20.0
    # The glass that objects/obstacles leaves out; 0 for none (0 to 2147483647)
    target_id: 0
    # Boxes of the poses' frame that count as free unless seen to be taken; separated by ;
    free_boxes_m: ""
    # Boxes of the poses' frame that are always obstacles; separated by ;
    fixture_boxes_m: ""

    ## Where next_view may put the camera, which can also be changed while the node runs
    # The nearest that the camera may come (0.1 to 5.0)
    min_view_distance_m: 0.4
    # The farthest that the camera may go (0.1 to 5.0)
    max_view_distance_m: 0.75
    # The lowest view, above the support (0.0 to 90.0)
    min_view_elevation_deg: 20.0
    # The highest view, above the support (0.0 to 90.0)
    max_view_elevation_deg: 75.0
    # How far round the camera may go, each way from its first place (0.0 to 180.0)
    max_view_azimuth_deg: 90.0
    # The camera keeps to this box in the poses' frame: x_min,x_max,y_min,y_max,z_min,z_max
    view_box_m: ""
