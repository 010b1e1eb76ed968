"""The values of `Message.kind` with which middleware labels what it wrote."""

from harness.core.messages import CLEARED, CLIPPED

__all__ = ["CLEARED", "CLIPPED", "EDITED", "SUMMARY"]

SUMMARY = "summary"
"""An added message that stands for the older ones."""
EDITED = "edited"
"""A message that was reworded, and lost nothing that the request doesn't hold elsewhere."""
