"""The primary API endpoint: probing the other control planes, and failing over."""
