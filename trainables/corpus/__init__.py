"""Corpora: from the files that users bring (`readers`) to the prepared store that studies read.

`preparing` writes a store with the settings in `preparation`, `store` opens one, and `carving` divides it
into train, validation and test. Turning a file's text into sentences is the job of `trainables.text`.
"""
