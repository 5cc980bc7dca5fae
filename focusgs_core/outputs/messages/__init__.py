"""What the node's topics carry, built without ROS, so that the node and `focusgs run` send the same bytes."""
