"""Tests, and the test bed that the slow ones run in."""
