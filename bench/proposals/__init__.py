"""Replays known outputs against the proposer, beside n-gram look-up."""
