"""Runs probes on one asyncio loop: their schedule, deadlines, thresholds and `stable`."""
