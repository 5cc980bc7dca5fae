# The stock ROS 2 install of docs/install.md. Not run yet.
#   docker build -t focusgs .        (Humble: --build-arg ROS_DISTRO=humble)
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-c"]

WORKDIR /ws
COPY . src/focusgs
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update && rosdep install -y --from-paths src --ignore-src \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages /opt/focusgs \
    && /opt/focusgs/bin/pip install --no-cache-dir --upgrade pip \
    && /opt/focusgs/bin/pip install --no-cache-dir './src/focusgs[ros]' 'setuptools<80'

ENV PATH=/opt/focusgs/bin:$PATH
RUN source /opt/ros/${ROS_DISTRO}/setup.bash && python -m colcon build \
    && source install/setup.bash && ros2 run focusgs_ros focusgs setup

ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "focusgs_ros", "focusgs.launch.py"]
