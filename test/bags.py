"""Writing small rosbag2 recordings."""

from dataclasses import asdict

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from pol_stereo_ros.io.buffers import encode_image

STORE = get_typestore(Stores.ROS2_JAZZY)


def _message(kind, **content):
    return STORE.types[kind.replace("/", "/msg/")](**content)


def write_bag(path, pairs, cameras, storage="MCAP", right_late_ns=0):
    """Pairs a tenth of a second apart, from second 100. Each camera_info comes once, after the first images."""
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage]) as writer:
        for side, (name, camera) in enumerate(zip(("left", "right"), cameras, strict=True)):
            images, infos = (
                writer.add_connection(f"/rig/{name}/{topic}", f"sensor_msgs/msg/{kind}", typestore=STORE)
                for topic, kind in (("image_raw", "Image"), ("camera_info", "CameraInfo"))
            )
            for i, pair in enumerate(pairs):
                sec, nanosec = divmod(10**11 + i * 10**8 + side * right_late_ns, 10**9)
                header = _message(
                    "std_msgs/Header",
                    stamp=_message("builtin_interfaces/Time", sec=sec, nanosec=nanosec),
                    frame_id=name,
                )
                buffer = encode_image(pair[side]) if isinstance(pair[side], np.ndarray) else pair[side]
                image = _message("sensor_msgs/Image", header=header, **asdict(buffer))
                writer.write(images, 10**11 + i * 10**8, STORE.serialize_cdr(image, images.msgtype))
            region = dict(zip(("x_offset", "y_offset", "width", "height"), camera.roi_px, strict=True))
            roi = _message("sensor_msgs/RegionOfInterest", do_rectify=False, **region)
            lens = {
                "d": camera.distortion,
                "k": camera.intrinsics,
                "r": camera.rectified_from_cam,
                "p": camera.projection,
            }
            size = {"width": camera.size_px[0], "height": camera.size_px[1], "binning_x": 0, "binning_y": 0}
            lens = {key: value.ravel() for key, value in lens.items()}
            info = _message(
                "sensor_msgs/CameraInfo", header=header, distortion_model="plumb_bob", roi=roi, **size, **lens
            )
            writer.write(infos, 10**11 + 1, STORE.serialize_cdr(info, infos.msgtype))
    return path
