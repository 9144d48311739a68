"""Decides what clients get: the channels, a canary's rollout, overrides and rules, and publishing them."""
