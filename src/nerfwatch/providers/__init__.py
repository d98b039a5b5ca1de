"""Model access and prices."""
