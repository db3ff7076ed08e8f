# For MoveIt's occupancy map monitor; copy it into your MoveIt configuration. Not run with MoveIt.
# `points` holds the glass, so the planner avoids it. To grasp a glass, allow contact with it, or use scene/points.
sensors:
  - pol_stereo
pol_stereo:
  sensor_plugin: occupancy_map_monitor/PointCloudOctomapUpdater
  point_cloud_topic: /points
  max_range: 2.0
  point_subsample: 1
  padding_offset: 0.02
  padding_scale: 1.0
  max_update_rate: 2.0
  filtered_cloud_topic: filtered_cloud
