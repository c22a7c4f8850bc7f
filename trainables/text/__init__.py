"""From a file, or from raw text, to sentences. `files.read_file` and `sentences` are the ways in."""
