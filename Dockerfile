# docker build -t pol_stereo_ros .
# docker run --rm -it --network host --ipc host pol_stereo_ros ros2 launch pol_stereo_ros stereo.launch.py demo:=true
FROM ros:jazzy
SHELL ["/bin/bash", "-c"]
WORKDIR /ws

COPY package.xml src/pol_stereo_ros/
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update --rosdistro jazzy && rosdep install --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*

# numpy stays below 2, which is what Jazzy's cv_bridge and Ubuntu's OpenCV are built for; colcon needs setuptools below 80.
RUN python3 -m venv --system-site-packages /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir 'numpy<2' 'setuptools<80' \
        torch numba onnx onnxruntime openvino platformdirs rosbags safetensors trimesh
ENV PATH=/opt/venv/bin:$PATH

COPY . src/pol_stereo_ros/
# Run through the virtual environment's Python, so that the nodes use it too.
RUN source /opt/ros/jazzy/setup.bash && python -m colcon build

ENV FASTRTPS_DEFAULT_PROFILES_FILE=/ws/install/pol_stereo_ros/share/pol_stereo_ros/config/fastdds.xml
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "pol_stereo_ros", "stereo.launch.py"]
