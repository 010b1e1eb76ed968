"""The values of `Message.kind` with which middleware labels what it wrote."""

from harness.core.messages import CLEARED

__all__ = ["CLEARED", "CLIPPED", "EDITED", "SUMMARY"]

SUMMARY = "summary"
"""An added message that stands for the older ones."""
CLIPPED = "clipped"
"""A message that lost its middle, its images or its reasoning, to fit a budget."""
EDITED = "edited"
"""A message that was reworded, and lost nothing that the request doesn't hold elsewhere."""
