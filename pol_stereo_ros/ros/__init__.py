"""The nodes and message conversion. Only this package imports ROS."""
