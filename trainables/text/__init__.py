"""JOINED: say what this folder is for."""
