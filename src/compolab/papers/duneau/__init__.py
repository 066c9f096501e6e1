"""Duneau's experiments on bAbI 6."""
