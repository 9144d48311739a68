"""What can be read of a stream at one moment: its periods, its models, their evidence, and what awaits a cycle."""
