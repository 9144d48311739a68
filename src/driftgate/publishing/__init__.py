"""The signed TUF repository that carries versions, overrides and rules to clients."""
