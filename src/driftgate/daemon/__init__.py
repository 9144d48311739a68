"""The long-running service: it ticks, watches the inbox, runs jobs in child processes, and sends alarms."""
