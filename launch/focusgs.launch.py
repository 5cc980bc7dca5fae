"""The node; if asked, also a player for any source, and RViz2."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# An empty default leaves the choice to params_file, or to the node.
ARGUMENTS = {
    "bag": ("", "A source to play: a bag, a nuScenes root, a clip folder, or street[:SEED]."),
    "demo": ("false", "Play a generated street, in a loop."),
    "loop": ("", "Start the source again at its end. Default: only the demo."),
    "rate": ("1.0", "Speed of playing; 1 is real time."),
    "rviz": ("false", "Open RViz2."),
    "rviz_camera": ("", "Whose mask and depth RViz2 shows. Default: front for a generated street, else CAM_FRONT."),
    "params_file": ("", "A YAML file of the node's parameters; see config/."),
    "model": ("", "A shipped model's name, or a checkpoint folder."),
    "device": ("", "auto, cpu, cuda or cuda:N."),
    "namespace": ("", "The node's namespace."),
    "autostart": ("", "false leaves the node unconfigured, for a lifecycle manager."),
    "use_sim_time": ("", "Follow /clock. Default: only with bag or demo."),
}


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_processes)])


def _processes(context: LaunchContext) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    demo, rviz = (IfCondition(given[name]).evaluate(context) for name in ("demo", "rviz"))
    if demo and given["bag"]:
        raise ValueError("give demo:=true or bag:=, not both")
    playing = demo or bool(given["bag"])

    def typed(**kinds: type) -> dict:
        return {
            name: ParameterValue(LaunchConfiguration(name), value_type=kind)
            for name, kind in kinds.items()
            if given[name]
        }

    def stop_on_failure(event, _context):
        return Shutdown(reason="the player failed") if event.returncode else None

    # Launch itself would only warn of a missing file, and start the node with its defaults.
    params_file = Path(given["params_file"]).expanduser().resolve(strict=True) if given["params_file"] else ""
    clock = ({"use_sim_time": True} if playing else {}) | typed(use_sim_time=bool)
    ours = {"package": "focusgs_ros", "namespace": given["namespace"], "output": "screen"}
    parameters = [params_file, clock | {"played": playing} | typed(model=str, device=str, autostart=bool)]
    processes = [
        Node(executable="focusgs_node", parameters=list(filter(None, parameters)), on_exit=Shutdown(), **ours),
    ]
    if playing:
        source = {"source": "street", "loop": True} if demo else {"source": typed(bag=str)["bag"]}
        source |= {"config": ParameterValue(str(params_file), value_type=str)} if params_file else {}
        source |= {"rate": float(given["rate"])} | typed(loop=bool)
        processes.append(Node(executable="focusgs_player", parameters=[source], on_exit=stop_on_failure, **ours))
    if rviz:
        layout = Path(get_package_share_directory("focusgs_ros"), "config", "focusgs.rviz")
        camera = given["rviz_camera"] or ("front" if demo or given["bag"].split(":")[0] == "street" else "CAM_FRONT")
        shown = ("focusgs/ambiguity/{}", "focusgs/depth/{}/image")
        remappings = [(topic.format("CAM_FRONT"), topic.format(camera)) for topic in shown]
        options = {"arguments": ["-d", str(layout)], "parameters": [clock] if clock else None, "remappings": remappings}
        processes.append(Node(package="rviz2", executable="rviz2", namespace=given["namespace"], **options))
    return processes
