"""Tran's experiments: digits, scenes and the baselines."""
