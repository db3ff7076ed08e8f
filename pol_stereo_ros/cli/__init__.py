"""The `pol-stereo` command, one file a subcommand."""
