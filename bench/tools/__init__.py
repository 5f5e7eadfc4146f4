"""Times tool calls in every style beside other engines."""
