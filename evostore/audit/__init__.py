"""Checks that runs are what they claim to be. docs/audit.md lists the checks."""
