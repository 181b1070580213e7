"""A lifecycle node that says why a transition failed, and outlives one that is not allowed."""

import traceback
from collections.abc import Callable
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from uav_domain_experts.core.errors import UavExpertsError


class ManagedNode(LifecycleNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        service = next(each for each in self.services if each.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._change_state_or_refuse

    def start(self) -> None:
        """Configure and activate."""
        for transition in (self.trigger_configure, self.trigger_activate):
            if transition() != TransitionCallbackReturn.SUCCESS:
                raise UavExpertsError(f"{self.get_name()} could not start")

    def destroy_node(self) -> None:
        """rclpy leaves the state machine to Python's exit, and with it DDS's shared memory."""
        super().destroy_node()
        self._state_machine.destroy_when_not_in_use()

    def attempt(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        """Run a transition's work. rclpy would swallow its exception without a word."""
        try:
            step()
        except (UavExpertsError, OSError) as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        except Exception:
            self.get_logger().error(traceback.format_exc())
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _change_state_or_refuse(self, request: Any, response: Any) -> Any:
        """rclpy ends the process if, say, a manager configures a node that is already active."""
        try:
            return self._change_state(request, response)
        except RuntimeError as error:
            self.get_logger().warning(f"Refused a lifecycle transition: {error}")
            response.success = False
            return response
