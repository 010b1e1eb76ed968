"""AG-UI, the protocol of ready-made chat components. A thread is a session."""
