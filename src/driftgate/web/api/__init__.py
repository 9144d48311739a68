"""The routes for programs. Each calls a workflow, and imports a heavy one only when it is called."""
