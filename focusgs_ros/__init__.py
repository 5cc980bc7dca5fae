"""The ROS 2 node: subscriptions, parameters and publishers around focusgs_core."""

from pkgutil import extend_path

# Run from a checkout, this folder would otherwise hide the generated focusgs_ros.msg and focusgs_ros.srv.
__path__ = extend_path(__path__, __name__)
