"""Imported once, by the process that the tests' children are forked from."""

import openai  # noqa: F401

import harness.models.chat.model
import harness.sessions.postgres.database
import harness.workflows.providers.default  # noqa: F401
import tests.support.crash_scenarios
import tests.support.crashing_team
import tests.support.stored_conversations
import tests.support.tree_scenario  # noqa: F401
from harness import RunSnapshot

RunSnapshot()  # Builds the validators.
