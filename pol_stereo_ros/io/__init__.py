"""Image buffers, files and stamps, without ROS."""
