"""The functions behind the public names of `leadsum`. Each command is a thin call of one."""
