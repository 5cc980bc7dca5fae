# nuScenes bags. Most converters' bags need no file at all; this one adds what a bag cannot say.
#   ros2 launch focusgs_ros focusgs.launch.py bag:=BAG params_file:=config/nuscenes.yaml
#   focusgs check BAG
/**/focusgs:
  ros__parameters:
    # Fixes the order, and leaves out every other image topic. Some converters write the names in lower case.
    cameras: [CAM_FRONT, CAM_FRONT_RIGHT, CAM_BACK_RIGHT, CAM_BACK, CAM_BACK_LEFT, CAM_FRONT_LEFT]

    # The car's boot fills the lowest 100 of the rear camera's 900 rows.
    camera.CAM_BACK.ignore_bottom: 0.12

    # For a bag with no CameraInfo or no TF:
    # calibration: /path/to/rig.yaml

    # For a bag whose images all have stamp 0:
    # stamps: arrival
