# Autoware's sample sensor kit: /sensing/camera/camera0/image_rect_color and so on, which are found unaided.
#   ros2 launch focusgs_ros focusgs.launch.py params_file:=config/autoware.yaml rviz:=true rviz_camera:=camera0
/**/focusgs:
  ros__parameters:
    # Leaves out the traffic-light cameras.
    cameras: [camera0, camera1, camera2, camera3, camera4, camera5]

    # Poses each camera at its own stamp.
    odometry_topic: /localization/kinematic_state

    # AWSIM labels its images with camera_link, which has x forward. For each camera, name the optical frame:
    # camera.camera0.frame: camera0/camera_optical_link

    # Clouds in map, not in base_link:
    # cloud_frame: world
