cmake_minimum_required(VERSION 3.16)
project(focusgs_ros)

foreach(package ament_cmake ament_cmake_python rosidl_default_generators geometry_msgs sensor_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME} msg/FrameInfo.msg msg/GaussianCloud.msg srv/Render.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# After the messages, whose generator installs an empty focusgs_ros/__init__.py.
install(DIRECTORY focusgs_core focusgs_ros DESTINATION "${PYTHON_INSTALL_DIR}" PATTERN "__pycache__" EXCLUDE)
install(PROGRAMS scripts/focusgs scripts/focusgs_node scripts/focusgs_player DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config examples launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
