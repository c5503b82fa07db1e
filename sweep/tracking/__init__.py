"""MLflow. Nothing else in the package imports it."""
