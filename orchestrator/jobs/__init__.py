"""What a worker is asked to do. Nothing here knows of Ray."""
