"""The commands' names, options and help. Each imports its work only when it runs, which keeps `--help` quick."""
