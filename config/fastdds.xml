<?xml version="1.0" encoding="UTF-8"?>
<!-- A burst of images overflows Fast DDS's buffers, and by default it looks for what was lost only every 3 s.
     This makes it 20 ms, and leaves transports and discovery alone. The node and the player use it unless you have a
     profile of your own. It helps drivers and `ros2 bag play` too: export FASTRTPS_DEFAULT_PROFILES_FILE=<this file> -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <publisher profile_name="focusgs" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeatPeriod>
    </times>
  </publisher>
  <!-- A service drops its answer to a client that it has not discovered within this time, by default 0.1 s. -->
  <publisher profile_name="service">
    <qos>
      <reliability>
        <kind>RELIABLE</kind>
        <max_blocking_time>
          <sec>5</sec>
        </max_blocking_time>
      </reliability>
    </qos>
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeatPeriod>
    </times>
  </publisher>
</profiles>
