"""Clear a table of glasses: look, take the best grasp, go where the node asks, and look again until it is clear.

    python clear_table.py [--ros-args -r __ns:=/rig]

Put your arm's code in `take` and `move_camera`. As they are, `take` waits for you to take the glass away by hand,
and the camera stays where it is.
"""

import json
import sys
from typing import Any

import rclpy
from rclpy.client import Client
from rclpy.node import Node
from std_srvs.srv import Trigger

TIMEOUT_S = 60
ATTEMPTS = 2  # for each glass, before it is left standing
MOST_IDLE_LOOKS = 6  # in a row, without a grasp


def look(node: Node, client: Client) -> dict[str, Any]:
    """Every glass of one instant after this call. The one with the best grasp comes first."""
    call = client.call_async(Trigger.Request())
    rclpy.spin_until_future_complete(node, call, timeout_sec=TIMEOUT_S)
    if not call.done() or not call.result().success:
        sys.exit(call.result().message if call.done() else "stereo_node did not answer")
    return json.loads(call.result().message)


def take(glass: dict[str, Any], grasp: dict[str, Any], frame_id: str) -> None:
    """Open to `opening_m`, move in along `approach` to the pose, close, leave along `retreat`, and put it away."""
    print(json.dumps({"id": glass["id"], "frame_id": frame_id, **grasp}), flush=True)
    print(f"Take glass {glass['id']} away, then press Enter.", file=sys.stderr)
    if not sys.stdin.readline():
        sys.exit("stopped")


def move_camera(view: dict[str, Any], frame_id: str) -> bool:
    """Bring the left optical frame to `position_m` and `orientation_xyzw`, and stop. Returns whether it moved."""
    print(f"The node would next look from {view['position_m']} in {frame_id}.", file=sys.stderr)
    return False


def clear(node: Node) -> dict[str, Any]:
    """Returns the last answer."""
    client = node.create_client(Trigger, "stereo_node/find_objects")
    if not client.wait_for_service(TIMEOUT_S):
        sys.exit("stereo_node is not running")
    tried: list[int] = []
    idle_looks = 0
    while not (scene := look(node, client))["clear"] and idle_looks < MOST_IDLE_LOOKS:
        idle_looks += 1
        view = scene["next_view"]
        # A second place reveals a wrong hand-eye calibration, before the gripper does.
        if view and not scene["poses_checked"] and idle_looks == 1 and move_camera(view, scene["frame_id"]):
            continue
        glass = next((x for x in scene["objects"] if x["grasps"] and tried.count(x["id"]) < ATTEMPTS), None)
        if glass:
            take(glass, glass["grasps"][0], scene["frame_id"])
            tried.append(glass["id"])
            idle_looks = 0
        moved = view and move_camera(view, scene["frame_id"])
        if not (glass or moved):
            break
    return scene


def main() -> None:
    rclpy.init()
    try:
        scene = clear(rclpy.create_node("clear_table"))
    finally:
        rclpy.shutdown()
    if not scene["clear"]:
        left = [f"glass {x['id']}: {x['no_grasp'] or 'it did not come away'}" for x in scene["objects"]]
        sys.exit("; ".join(["The table is not clear", *(left or ["a part of it was not seen"]), *scene["warnings"]]))
    print("The table is clear.", file=sys.stderr)


if __name__ == "__main__":
    main()
