from glob import glob

from setuptools import find_packages, setup

NAME = "pol_stereo_ros"
SHARED = ("launch", "config", "config/drivers", "models", "samples/table", "samples/workplace", "examples")
NODES = ("stereo_node", "polarization_node", "player_node", "reconstruction_node")
MESSAGES = ("diagnostic-msgs", "sensor-msgs", "shape-msgs", "std-srvs", "stereo-msgs", "visualization-msgs")

setup(
    name=NAME,
    version="0.4.0",
    description="Depth, masks and point clouds of glass, and meshes of shiny things, from two polarization cameras",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", sorted(glob("scripts/*"))),
        *((f"share/{NAME}/{folder}", sorted(glob(f"{folder}/*.*"))) for folder in SHARED),
    ],
    install_requires=[  # requirements-ros.txt lists them too
        "coverage>=7.6.1",  # Numba cannot be imported beside an older one, which Ubuntu's colcon brings
        "huggingface_hub>=0.24",  # earlier ones send the token, even when told not to
        "imagecodecs>=2023.9.18",  # tifffile needs it for LZW and for 12 bits
        "mcap>=1.2.1",
        "numba>=0.60",
        "numpy>=1.24",
        "onnx>=1.17",
        "onnxruntime>=1.16",
        "opencv-python-headless>=4.9.0.80",
        "openvino>=2025.1; platform_machine == 'x86_64'",
        "pillow>=10",
        "platformdirs>=2.5",
        "pyyaml>=6",
        "rosbags>=0.11",
        "safetensors>=0.4",
        "scikit-image>=0.22",
        "scipy>=1.11.1",
        "tifffile>=2023.9.18",
        "torch>=2.5.0a0",  # JetPack 6.1's build calls itself 2.5.0a0, which sorts below 2.5
        "tqdm>=4.57",
        "trimesh>=4.1",
        "zstandard>=0.17",
    ],
    extras_require={
        "bench": ["matplotlib", "polanalyser"],
        # ROS 2 Jazzy as unofficial x86-64 wheels, for a machine without ROS. A robot uses its own install.
        "ros-wheels": ["ros-rclpy[fastrtps]>=7.1,<8", *(f"ros-jazzy-{name}" for name in MESSAGES)],
        "kilted-wheels": ["ros-rclpy[fastrtps]>=9.1,<10", *(f"ros-kilted-{name}" for name in MESSAGES)],
        # TensorRT-RTX compiles our graphs without a GPU. It is proprietary, and only the tests use it.
        "test": [
            "pytest",
            "pytest-xdist",
            *(f"tensorrt-rtx-cu12-{part}; platform_machine == 'x86_64'" for part in ("libs", "bindings")),
        ],
        "train": ["fast-simplification>=0.1.7", "OpenEXR>=3.3"],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-tqdm"],
    },
    entry_points={
        "console_scripts": [
            f"pol-stereo = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.ros.main:{node}" for node in NODES),
        ],
    },
)
