# A rig of your own. Every line is optional; docs/ros.md lists all parameters.
# ROS takes no list that mixes 1 and 1.5, so write every number of a list with a point.
/**/focusgs:
  ros__parameters:
    base_frame: base_footprint  # x forward, z up, origin on the ground
    world_frame: odom

    cameras: [front, left, right]
    camera:
      front:
        image_topic: /front/image_raw/compressed  # raw or compressed
        info_topic: /front/camera_info
        ignore_bottom: 0.1  # the bonnet
      left:
        image_topic: /usb_cam_1/image_raw
        frame: left_camera_link  # in place of the frame in the image's header
        axes: body  # that frame has x forward
        # info_file: /path/to/left.yaml  # from camera_calibration, for a driver that sends no CameraInfo
      right:
        image_topic: /usb_cam_2/image
        rectified: rectified  # undistorted already, though its name does not say so
        # mask: /path/to/right.png  # black where the mirror is

    # These can change while the node runs.
    views: [chase, above, trailer, steered]
    view:
      chase: {width: 800, height: 448}
      above: {xyz: [5.0, 0.0, 25.0], rpy: [0.0, 1.5708, 0.0]}
      trailer: {frame: trailer_link, xyz: [0.0, 0.0, 2.0]}
      steered: {pose_topic: /simulator/camera_pose, xyz: [0.0, 0.0, 0.0]}
    ambiguity.dilation_px: 7
