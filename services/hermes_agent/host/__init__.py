"""Where the services run: inside a command or a program, or as supervised processes."""
