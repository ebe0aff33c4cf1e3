"""Records to and from MLflow. Never fits anything."""
