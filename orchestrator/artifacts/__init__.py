"""What a study stores: its folder, its manifests and its exported models."""
