"""What a turn comes to: judged, recorded and landed, or put before the owner."""
