"""A subscription that adopts its publisher's QoS.

Best effort loses most 5 MB frames on default settings, and reliable hears nothing from a best-effort driver.
"""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node, SubscriptionEventCallbacks  # the latter's own module differs between distributions
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

RELIABILITY = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}
_DEPTH = 2  # a longer queue only adds latency


class MatchedSubscription:
    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        reliability: str = "auto",
        latched: bool = False,
        depth: int = _DEPTH,
    ) -> None:
        """With `latched`, it also takes what a transient-local publisher sent earlier. Messages may come twice."""
        self._node, self._kind, self._topic, self._callback, self._latched = node, kind, topic, callback, latched
        self._forced = RELIABILITY.get(reliability)
        self._qos = QoSProfile(depth=depth, reliability=self._forced or ReliabilityPolicy.RELIABLE)
        self._subscription = self._subscribe(self._qos)
        if latched:  # while that one waits for latched messages it is deaf to a new, volatile publisher
            self._subscribe(QoSProfile(depth=1, reliability=RELIABILITY["best_effort"]))
        self.name: str = self._subscription.topic_name

    def _subscribe(self, qos: QoSProfile) -> Any:
        # rclpy would warn that no messages will come from a publisher that `follow` is about to match.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        return self._node.create_subscription(self._kind, self._topic, self._callback, qos, event_callbacks=quiet)

    def follow(self) -> None:
        """Call now and then: publishers come and go."""
        offers = [publisher.qos_profile for publisher in self._node.get_publishers_info_by_topic(self._topic)]
        if not offers:
            return
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = self._latched and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        qos = QoSProfile(
            depth=self._qos.depth,
            reliability=self._forced or RELIABILITY["reliable" if reliable else "best_effort"],
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if qos != self._qos:
            self._node.destroy_subscription(self._subscription)
            self._qos, self._subscription = qos, self._subscribe(qos)

    def why_silent(self) -> str:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        if not publishers:
            return f"no publisher on {self.name}"
        if not any(publisher.topic_type.endswith(f"/{self._kind.__name__}") for publisher in publishers):
            return f"{self.name} carries {publishers[0].topic_type}, and not {self._kind.__name__}"
        if self._forced == ReliabilityPolicy.RELIABLE and all(
            publisher.qos_profile.reliability != self._forced for publisher in publishers
        ):
            return f"QoS mismatch on {self.name}: the publisher is best effort, so set reliability to auto"
        return (
            f"{self.name} has a publisher, but nothing arrives: "
            "is the camera triggered, and does its driver use the Fast DDS profile?"
        )
